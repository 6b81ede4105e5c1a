"""A strict stand-in for the JSON API of Google Cloud Storage and its token service: gcs.py PORT PUBLIC_KEY.

It has one bucket, "backups", and refuses whatever the documentation does not allow. It also takes the liberties
that the documentation keeps for the service: short pages, and chunks that are stored only in part.
"""

import base64
import ctypes
import itertools
import json
import re
import secrets
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse

import serving

QUANTUM = 256 * 1024
PAGE = 7
CLASSES = {"STANDARD", "NEARLINE", "COLDLINE", "ARCHIVE"}
ACLS = {"authenticatedRead", "bucketOwnerFullControl", "bucketOwnerRead", "private", "projectPrivate", "publicRead"}
ACCOUNT, ACCOUNT_WITHOUT_DELETE = "backup@project.iam.test", "writer@project.iam.test"

objects, sessions, tokens = {}, {}, {}
generations = itertools.count(1)
lock = threading.Lock()
isal = ctypes.CDLL("libisal.so.2")
isal.crc32_iscsi_base.restype = ctypes.c_uint32


def crc32c(data):
    crc = isal.crc32_iscsi_base(bytes(data), len(data), ctypes.c_uint32(0xFFFFFFFF)) ^ 0xFFFFFFFF
    return base64.b64encode(crc.to_bytes(4, "big")).decode()


assert base64.b64decode(crc32c(b"123456789")).hex() == "e3069283"


class Refusal(Exception):
    pass


def require(condition, message, status=400, reason="invalid"):
    if not condition:
        raise Refusal(status, reason, message)


def unbase64url(text):
    require(re.fullmatch("[A-Za-z0-9_-]+", text), "The assertion is not base64url.")
    return base64.urlsafe_b64decode(text + "==")


def check_assertion(assertion, audience):
    header, claims, signature = assertion.split(".")
    with tempfile.NamedTemporaryFile() as file:
        file.write(unbase64url(signature))
        file.flush()
        verified = subprocess.run(["openssl", "dgst", "-sha256", "-verify", sys.argv[2], "-signature", file.name],
                                  input=f"{header}.{claims}".encode(), capture_output=True)
    require(verified.returncode == 0 and json.loads(unbase64url(header))["alg"] == "RS256", "Invalid JWT Signature.")
    claims = json.loads(unbase64url(claims))
    require(claims["aud"] == audience and "/auth/devstorage." in claims["scope"], "Wrong claims.")
    require(claims["iss"] in (ACCOUNT, ACCOUNT_WITHOUT_DELETE), "No such account.")
    require(abs(claims["iat"] - time.time()) < 300 and 0 < claims["exp"] - claims["iat"] <= 3600, "Wrong times.")
    return claims["iss"]


def store(name, resource, data, crc):
    require(crc == crc32c(data), "Provided CRC32C doesn't match calculated CRC32C.")
    require(name not in objects, "At least one of the pre-conditions did not hold.", 412, "conditionNotMet")
    updated = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())
    resource = {"storageClass": "STANDARD", **resource, "name": name, "size": str(len(data)), "crc32c": crc,
                "updated": updated, "generation": str(next(generations))}
    objects[name] = resource, bytes(data)
    return resource


def as_json(value, status=200):
    return status, json.dumps(value).encode(), {"Content-Type": "application/json"}


class Storage(serving.Handler):
    def serve(self):
        path, _, query = self.path.partition("?")
        self.query = dict(urllib.parse.parse_qsl(query, keep_blank_values=True))
        try:
            with lock:
                answer = self.route(path)
        except Refusal as refusal:
            status, reason, message = refusal.args
            answer = as_json({"error": {"code": status, "message": message, "errors": [{"reason": reason}]}}, status)
            if path == "/token":
                answer = as_json({"error": "invalid_grant", "error_description": message}, status)
            elif self.query.get("alt") == "media":
                answer = status, message.encode(), {"Content-Type": "text/html; charset=UTF-8"}
        self.reply(*answer)

    def allow(self, *names):
        require(set(self.query) <= set(names), "Unknown parameter.")

    def route(self, path):
        if path == "/token" or path == "/computeMetadata/v1/instance/service-accounts/default/token":
            return self.grant(path == "/token")
        self.account, expires = tokens.get(self.headers.get("Authorization", "").removeprefix("Bearer "), (None, 0))
        require(expires > time.monotonic(), "Invalid Credentials", 401, "authError")
        found = re.fullmatch("(/upload)?/storage/v1/b/([^/]+)/o(?:/([^/]+))?", path)
        require(found, "Not Found", 404, "notFound")
        require(found[2] == "backups", "The specified bucket does not exist.", 404, "notFound")
        if found[1]:
            return self.continue_upload() if "upload_id" in self.query else self.start_upload()
        return self.object(urllib.parse.unquote(found[3])) if found[3] else self.list()

    def grant(self, by_form):
        form, account = dict(urllib.parse.parse_qsl(self.body.decode())), ACCOUNT
        if not by_form:
            require(self.headers.get("Metadata-Flavor") == "Google", "Missing Metadata-Flavor.", 403)
        elif form["grant_type"] == "refresh_token":
            require((form["client_secret"], form["refresh_token"]) == ("client/secret", "refresh/token"), "Bad Request")
        else:
            require(form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer", "Wrong grant type.")
            account = check_assertion(form["assertion"], f"http://127.0.0.1:{sys.argv[1]}/token")
        token = secrets.token_urlsafe()
        tokens[token] = account, time.monotonic() + 3600
        return as_json({"access_token": token, "expires_in": 3600, "token_type": "Bearer"})

    def list(self):
        self.allow("prefix", "delimiter", "pageToken", "fields")
        prefix, after = self.query.get("prefix", ""), bytes.fromhex(self.query.get("pageToken", "")).decode()
        names = sorted(name for name in objects if name.startswith(prefix) and name > after)
        page = {"items": [objects[name][0] for name in names[:PAGE]
                          if "delimiter" not in self.query or "/" not in name[len(prefix):]]}
        if len(names) > PAGE:
            page["nextPageToken"] = names[PAGE - 1].encode().hex()
        return as_json({member: value for member, value in page.items() if value})

    def object(self, name):
        self.allow("alt")
        require(self.command == "GET" or self.account == ACCOUNT, "No storage.objects.delete access.", 403, "forbidden")
        require(name in objects, f"No such object: backups/{name}", 404, "notFound")
        resource, data = objects[name]
        if self.command == "DELETE":
            del objects[name]
            return 204, b""
        if self.query.get("alt") != "media":
            return as_json(resource)
        first, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"]).groups())
        require(first < len(data), "Request range not satisfiable", 416)
        last = min(last, len(data) - 1)
        return 206, data[first:last + 1], {"Content-Range": f"bytes {first}-{last}/{len(data)}",
                                           "ETag": resource["generation"]}

    def resource(self, text):
        resource = json.loads(text)
        require(set(resource) <= {"metadata", "storageClass", "crc32c"}, "Unknown member.")
        require(resource.get("storageClass", "STANDARD") in CLASSES, "Invalid storage class.")
        require(self.query.get("predefinedAcl", "private") in ACLS, "Invalid predefinedAcl.")
        return {**resource, "acl": self.query.get("predefinedAcl", "")}

    def start_upload(self):
        self.allow("name", "uploadType", "ifGenerationMatch", "predefinedAcl")
        require(self.command == "POST" and self.query.get("ifGenerationMatch") == "0", "The write is not create-only.")
        name, kind = self.query["name"], self.headers.get("Content-Type", "")
        if self.query["uploadType"] == "multipart":
            boundary = re.fullmatch("multipart/related; boundary=(.+)", kind)[1].encode()
            before, first, second, after = (b"\r\n" + self.body).split(b"\r\n--" + boundary)
            head, text = first.split(b"\r\n\r\n", 1)
            require(not before and after.rstrip() == b"--" and b"application/json" in head, "Malformed multipart body.")
            resource = self.resource(text)
            return as_json(store(name, resource, second.split(b"\r\n\r\n", 1)[1], resource.get("crc32c")))
        require(self.query["uploadType"] == "resumable" and kind.startswith("application/json"), "Bad upload type.")
        session = secrets.token_urlsafe()
        sessions[session] = {"name": name, "resource": self.resource(self.body), "data": bytearray(), "chunks": 0}
        return 200, b"", {"Location": f"http://{self.headers['Host']}{self.path}&upload_id={session}"}

    def continue_upload(self):
        require("Content-Length" in self.headers, "Length Required", 411)
        session = sessions.get(self.query["upload_id"])
        require(session, "No such upload.", 404, "notFound")
        if self.command == "DELETE":
            del sessions[self.query["upload_id"]]
            return 499, b""
        if "stored" in session:
            return as_json(session["stored"])
        first, last, total = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+|\*)", self.headers["Content-Range"]).groups()
        first, end, data = int(first), int(last) + 1, session["data"]
        require(end - first == len(self.body) and first <= len(data), "Invalid Content-Range.")
        require(len(self.body) % QUANTUM == 0 if total == "*" else int(total) == end, "Invalid chunk size.")
        session["chunks"] += 1
        kept = len(self.body) // 2 // QUANTUM * QUANTUM if session["chunks"] % 3 == 1 else len(self.body)
        data += self.body[len(data) - first:kept]
        if str(len(data)) != total:
            return 308, b"", {"Range": f"bytes=0-{len(data) - 1}"} if data else {}
        crc = self.headers.get("X-Goog-Hash", "").removeprefix("crc32c=")
        session["stored"] = store(session["name"], session["resource"], data, crc)
        data.clear()
        return as_json(session["stored"])


def instruct(given):
    with lock:
        if given.get("revoke"):
            tokens.clear()
        return {"objects": {name: resource for name, (resource, _) in objects.items()}, "tokens": len(tokens),
                "unfinished": [session["name"] for session in sessions.values() if "stored" not in session]}


serving.run(int(sys.argv[1]), Storage, instruct)
