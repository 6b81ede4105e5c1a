// Makes the container "backups" with Microsoft's client, and prints SAS tokens for it: azure.js ENDPOINT ACCOUNT KEY
const azure = require("@azure/storage-blob");

const [endpoint, account, key] = process.argv.slice(2);
const container = new azure.ContainerClient(`${endpoint}/backups`, new azure.StorageSharedKeyCredential(account, key));

async function main() {
  await container.create();
  const tokens = {};
  for (const letters of ["racwdl", "racwl", "rl"]) {
    const permissions = azure.ContainerSASPermissions.parse(letters);
    const url = await container.generateSasUrl({ permissions, expiresOn: new Date(Date.now() + 3600e3) });
    tokens[letters] = url.split("?")[1];
  }
  console.log(JSON.stringify(tokens));
}

main();
