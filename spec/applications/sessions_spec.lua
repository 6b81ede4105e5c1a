-- The SQL client of table restores, against a real MariaDB.
local applications = require("spec.support.applications")
local brlua = require("spec.support.brlua")
local etcd = require("spec.support.etcd")
local expect = require("spec.support.expect")
local login = require("brlua.api.tables.restore.login")
local server = require("spec.support.server")
local sessions = require("brlua.api.tables.restore.sessions")
local shell = require("spec.support.shell")

local ROOT, ENV = applications.unpacked("mariadb")
local USER = shell.output({ "id", "-un" }):gsub("\n", "")
local PASSWORD = "pässword of the spec"

local function start(...)
  local dir, port = shell.scratch(), server.free_port()
  local common = {
    "--no-defaults", "--user=" .. USER, "--basedir=" .. ROOT .. "/usr", "--datadir=" .. dir .. "/data",
    "--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M", "--innodb-flush-log-at-trx-commit=0",
  }
  shell.output({ ROOT .. "/usr/bin/mariadb-install-db", table.unpack(common) }, { env = ENV })
  shell.write_file(dir .. "/init.sql", ([[
    SET NAMES utf8mb4;
    CREATE USER 'op@erator'@'127.0.0.1' IDENTIFIED BY '%s';
    GRANT ALL ON *.* TO 'op@erator'@'127.0.0.1';
    CREATE USER certified@'127.0.0.1' REQUIRE X509;
  ]]):format(PASSWORD))
  local words = { ROOT .. "/usr/sbin/mariadbd", table.unpack(common) }
  for _, word in ipairs({
    "--socket=" .. dir .. "/socket", "--bind-address=127.0.0.1", "--port=" .. port, "--skip-name-resolve",
    "--init-file=" .. dir .. "/init.sql", "--max-allowed-packet=64M", ...,
  }) do table.insert(words, word) end
  return server.start(words, { env = ENV, port = port }), port
end

describe("SQL sessions", function()
  local tls, secure, plain, port, plain_port

  local function open(count, given)
    local checked = { tidb = "op@erator@127.0.0.1:" .. port, tidb_password = PASSWORD }
    for name, value in pairs(given or {}) do checked[name] = value end
    return sessions.open(login.of(checked), count, function(session) session:ask("SET @place = " .. session.place) end)
  end

  setup(function()
    tls = etcd.certificates()
    secure, port = start("--ssl-ca=" .. tls.ca, "--ssl-cert=" .. tls.cert, "--ssl-key=" .. tls.key)
    plain, plain_port = start()
  end)

  teardown(function()
    secure:stop("KILL")
    plain:stop("KILL")
  end)

  it("carry every byte, NULL, counts and errors", function()
    for _, given in ipairs({ {}, { tidb_ca = tls.ca } }) do
      local opened <close> = open(1, given)
      local session, large = opened[1], ("x"):rep(20 << 20)
      assert.same({ "\0\255", nil, "", "é😀" }, session:ask("SELECT x'00ff', NULL, '', 'é😀'")[1])
      assert.is_true(large == session:ask("SELECT '" .. large .. "'")[1][1])
      session:run("CREATE TEMPORARY TABLE test.t (v TINYINT)")
      assert.same({ affected_rows = 2, warning_count = 1 }, session:run("INSERT IGNORE INTO test.t VALUES (1), (999)"))
      assert.equal(1146, session:try("SELECT * FROM test.absent").code)
      assert.equal(1064, session:try("DO 1; DO 2").code)
      local err = expect.raises("exists", "(error 1050)", session.run, session, "CREATE TEMPORARY TABLE test.t (z INT)")
      assert.is_nil(err.message:find("z INT"))
    end
  end)

  it("work at the same time, and all end before a failure is raised", function()
    local opened <close> = open(3)
    local seen, ended = {}, 0
    opened[1]:ask("DO GET_LOCK('gate', 0)")
    -- The first session can open the gate only while the others wait at it.
    opened:share({ 1, 2, 3 }, function(session)
      if session.place == 1 then
        repeat until session:ask("SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User lock'")[1][1]
          == "2"
      end
      seen[session.place] = session:ask("SELECT GET_LOCK('gate', 60), @place, RELEASE_ALL_LOCKS()")[1][2]
    end)
    assert.same({ "1", "2", "3" }, seen)
    expect.raises("unavailable", "1064", opened.share, opened, { "wrong", "DO SLEEP(0.2)", "DO SLEEP(0.2)", "DO 1" },
      function(session, statement)
        session:run(statement)
        ended = ended + 1
      end)
    assert.equal(2, ended)
    assert.equal("3", opened[3]:ask("SELECT @place")[1][1])
  end)

  it("report a lost connection, and can connect again", function()
    local opened <close> = open(2)
    opened[1]:run("KILL " .. opened[2]:ask("SELECT CONNECTION_ID()")[1][1])
    assert.is_not_nil(opened[2]:try("DO 1").code)
    assert.is_true(sessions.is_cut_off(opened[2]:try("DO 1")))
    opened:revive()
    assert.equal("2", opened[2]:ask("SELECT @place")[1][1])
  end)

  it("take the password from a file, and refuse a wrong one or a closed port", function()
    local path = shell.scratch() .. "/password"
    shell.write_file(path, "\239\187\191" .. PASSWORD .. "\r\n")
    open(1, { tidb_password = false, tidb_password_file = path }):close()
    expect.raises("denied", "log in as op@erator", open, 2, { tidb_password = "another password" })
    expect.raises("unavailable", "log in as", open, 1, { tidb = "root@127.0.0.1:" .. server.free_port() })
  end)

  it("check the server's certificate and name, and never go without TLS once it is asked for", function()
    local opened <close> = open(1, { tidb_ca = tls.ca })
    assert.matches("^TLS", opened[1]:ask("SHOW STATUS LIKE 'Ssl_version'")[1][2])
    expect.raises("denied", "(error 2026)", open, 1, { tidb_ca = etcd.certificates().ca })
    expect.raises("denied", "(error 2026)", open, 1, { tidb_ca = tls.ca, tidb = "op@erator@localhost:" .. port })
    expect.raises("denied", "(error 2026)", open, 1, { tidb_ca = tls.ca .. ".absent" })
    open(1, { tidb = "op@erator@127.0.0.1:" .. plain_port }):close()
    expect.raises("denied", "(error 2026)", open, 1, { tidb_ca = tls.ca, tidb = "op@erator@127.0.0.1:" .. plain_port })
  end)

  it("show a certificate of their own", function()
    local given = { tidb = "certified@127.0.0.1:" .. port, tidb_password = "", tidb_ca = tls.ca }
    expect.raises("denied", "(error 1045)", open, 1, given)
    given.tidb_cert, given.tidb_key = tls.cert, tls.key
    open(1, given):close()
  end)

  it("give the server no local file", function()
    local opened <close> = open(1)
    local path = shell.scratch() .. "/rows"
    shell.write_file(path, "1\n")
    opened[1]:run("CREATE TEMPORARY TABLE test.t (v INT)")
    assert.is_not_nil(opened[1]:try(("LOAD DATA LOCAL INFILE '%s' INTO TABLE test.t"):format(path)).code)
    assert.equal("0", opened[1]:ask("SELECT COUNT(*) FROM test.t")[1][1])
  end)

  local function policy(statement)
    return brlua.policy(([[
      local login = require("brlua.api.tables.restore.login").of({ tidb = "op@erator@127.0.0.1:%d" })
      local opened <close> = require("brlua.api.tables.restore.sessions").open(login, 1, function() end)
      opened[1]:run(%q)]]):format(port, statement))
  end

  it("stop waiting at a signal", function()
    local opened <close> = open(1)
    local process <close> = brlua.spawn({ policy("DO SLEEP(600)") }, { env = { MYSQL_PWD = PASSWORD } })
    shell.wait_until("the statement", function()
      return opened[1]:ask("SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'")[1]
    end)
    local stopped = process:stop("TERM")
    assert.is_nil(stopped.stderr:find("stuck"))
    expect.contains("SIGTERM", stopped.stderr)
  end)

  it("change nothing in a dry run", function()
    local ran = brlua.run({ "--dry-run", policy("CREATE DATABASE unwanted") }, { env = { MYSQL_PWD = PASSWORD } })
    expect.contains("change a database", ran.stderr)
    local opened <close> = open(1)
    assert.is_nil(opened[1]:ask("SHOW DATABASES LIKE 'unwanted'")[1])
  end)
end)
