# shellcheck shell=sh
# Sourced before specs and benchmarks, so that none can reach a cloud, a metadata service or the user's credentials.
# The user's hooks and config file could name a cluster or an alert service.
unset BRLUA_HOOKS BRLUA_CONFIG
for name in $(env | sed -nE 's/^((AWS|AZURE|GOOGLE|GCE|CLOUDSDK|ETCDCTL)_[A-Z0-9_]*)=.*/\1/p'); do unset "$name"; done
export AWS_ENDPOINT_URL=off:// AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
export STORAGE_EMULATOR_HOST=off:// NO_GCE_CHECK=true CLOUDSDK_CONFIG=/nonexistent
export AZURE_STORAGE_SERVICE_ENDPOINT=off:// AZURE_AUTHORITY_HOST=off:// AZURE_POD_IDENTITY_AUTHORITY_HOST=off://
