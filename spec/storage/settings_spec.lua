local brlua = require("spec.support.brlua")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local store = require("spec.support.storage.store")

local KEYS = "access-key=id&secret-access-key=very+secret"

-- None of these gets as far as a request, and port 0 cannot be connected to.
describe("a cloud's URL", function()
  it("goes to servers with its credentials only when asked, and overrides the options", function()
    local url = "S3://bucket//a/b/?Storage_Class=GLACIER_IR&sse-kms-key-id=key&endpoint=http://127.0.0.1:0&" .. KEYS
    local storage <close> = store.open(url, { s3 = { storage_class = "STANDARD", acl = "private", region = "eu-1" } })
    local wanted = {
      scheme = "s3", bucket = "bucket", prefix = "a/b", endpoint = "http://127.0.0.1:0", region = "eu-1",
      acl = "private", sse = "aws:kms", ["sse-kms-key-id"] = "key", ["storage-class"] = "GLACIER_IR",
      ["force-path-style"] = "true",
    }
    assert.same(wanted, storage:describe())
    wanted["access-key"], wanted["secret-access-key"] = "id", "very+secret"
    assert.same(wanted, storage:describe(true))
  end)

  it("has path style unless BR would not", function()
    for _, query in ipairs({ "force-path-style=false", "provider=alibaba", "use-accelerate-endpoint=true" }) do
      local storage <close> = store.open("s3://bucket?endpoint=http://127.0.0.1:0&" .. query)
      assert.equal("false", storage:describe()["force-path-style"])
    end
  end)

  it("takes Azure's account from a connection string", function()
    local storage <close> = store.open("azblob://box/x", nil, {
      AZURE_STORAGE_SERVICE_ENDPOINT = false,
      AZURE_STORAGE_CONNECTION_STRING = "AccountName=shop;AccountKey=a2V5cw==;BlobEndpoint=http://127.0.0.1:0/shop",
    })
    assert.same({
      scheme = "azure", bucket = "box", prefix = "x", endpoint = "http://127.0.0.1:0/shop",
      ["account-name"] = "shop", ["account-key"] = "a2V5cw==",
    }, storage:describe(true))
  end)

  it("takes nothing from the connection string of another Azure account", function()
    local endpoint = "BlobEndpoint=http://other.blob.core.localhost:0/;"
    for _, text in ipairs({ endpoint .. "AccountName=other;AccountKey=a2V5", endpoint .. "SharedAccessSignature=s" }) do
      local env = { AZURE_STORAGE_SERVICE_ENDPOINT = false, AZURE_STORAGE_CONNECTION_STRING = text }
      local named <close> = store.open("azure://box/x?account-name=shop&endpoint=http://127.0.0.1:0", nil, env)
      assert.same({
        scheme = "azure", bucket = "box", prefix = "x", endpoint = "http://127.0.0.1:0", ["account-name"] = "shop",
      }, named:describe(true))
      local unnamed <close> = store.open("azure://box/x", nil, env)
      assert.equal("other", unnamed:describe()["account-name"])
    end
  end)

  for url, text in pairs({
    ["s3:///prefix"] = "names no bucket",
    ["s3://host:9000/bucket"] = "?endpoint=http://HOST:PORT",
    ["s3://id:very+secret@bucket"] = "not before an @",
    ["s3://bucket?endpiont=x"] = 'no parameter "endpiont"',
    ["s3://bucket?secret-access-key=Zq9&very+secret=b"] = "Write an & in a value as %26",
    ["s3://bucket?endpoint=host:9000"] = "must be https://HOST",
    ["s3://bucket/a/../b?endpoint=http://127.0.0.1:0"] = "cannot hold ..",
    ["s3://bucket?region=a/b"] = "such as eu-west-1",
    ["s3://bucket?force-path-style=yes"] = "true or false",
    ["gs://bucket?region=x"] = "gcs:// has no parameter",
    ["azure://box"] = "AZURE_STORAGE_ACCOUNT",
    ["azure://box?account-name=shop&account-key=very+secret"] = "not base64",
  }) do
    it("is refused, without its secrets: " .. url, function()
      local refusal = expect.raises("argument", text, store.open, url)
      assert.is_nil(refusal.message:find("very", 1, true))
    end)
  end

  it("shows nothing of a secret that was put before the bucket", function()
    local url = "s3://id:very/secret@bucket"
    local ran = brlua.run({ "--json", "backup", "--source", fixtures.tiny(), "--storage", url })
    expect.contains("not a bucket's name", ran.stderr)
    assert.is_nil((ran.stdout .. ran.stderr):find("very", 1, true))
  end)

  it("says where credentials go when there are none", function()
    for url, text in pairs({
      ["s3://bucket?endpoint=http://127.0.0.1:0"] = "set AWS_ACCESS_KEY_ID",
      ["s3://bucket?endpoint=http://127.0.0.1:0&access-key=id"] = "both an access key and a secret key",
      ["s3://bucket?endpoint=http://127.0.0.1:0&profile=absent"] = "there is no AWS profile absent",
      ["gcs://bucket?endpoint=http://127.0.0.1:0"] = "set GOOGLE_APPLICATION_CREDENTIALS",
      ["gcs://bucket?endpoint=http://127.0.0.1:0&credentials-file=" .. fixtures.path()] = "No such file",
      ["azure://box?endpoint=http://127.0.0.1:0&account-name=shop"] = "set AZURE_STORAGE_KEY",
    }) do
      local storage <close> = store.open(url)
      expect.raises("denied", text, storage.open, storage, "backupmeta")
    end
  end)
end)
