#!/bin/sh
# usage: demo.sh BINARY SCRATCH_DIR
# Makes a sample database, backs it up with a shipped policy, shows the recorded result, and restores it.
set -eu

program=$(realpath "$1")
examples=$(realpath "$(dirname "$0")")
mkdir -p "$2"
cd "$2"
rm -rf shop backup restored
unset BRLUA_HOOKS

brlua() {
    "$program" "$@"
}

step() {
    printf '\n# %s\n' "$1"
    shift
    printf '$ %s\n' "$*"
    "$@"
}

echo "# A sample RocksDB with 50,000 users and their orders, in $PWD/shop"
brlua --quiet "$examples/sample_database.lua" shop 50000
step "The application writes one more key, which is only in its log so far" ldb --db=shop put user:new just-signed-up
step "Back up and verify, with the policy policies/full.lua" brlua full --source shop --storage backup --min-keys 1000
step "The result is recorded inside the backup" brlua show --storage backup
step "Keys can be read without a restore" brlua scan --storage backup --start user:00049999
step "Restore into a new database" brlua restore --storage backup --target restored

ldb --db=shop scan --hex > shop.txt
ldb --db=restored scan --hex > restored.txt
cmp shop.txt restored.txt
printf "\n# RocksDB's own ldb finds the same %d pairs in both. Next: README.md, or the lessons in examples/\n" \
    "$(wc -l < restored.txt)"
rm shop.txt restored.txt
