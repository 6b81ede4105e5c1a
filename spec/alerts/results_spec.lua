local br = require("brlua")
local cjson = require("cjson")
local expect = require("spec.support.expect")
local fixtures = require("spec.support.fixtures")
local rocks = require("spec.support.rocks")
local shell = require("spec.support.shell")

local raises, contains = expect.raises, expect.contains

describe("br.guard", function()
  local function totals(keys, bytes)
    return { status = "success", total_kvs = keys, total_bytes = bytes }
  end

  it("refuses to commit a backup of a database that was emptied", function()
    local previous, storage = br.load((fixtures.backup())).result, fixtures.path()
    local emptied = rocks.create(fixtures.path(), { default = {} })
    local guard = br.guard.max_change({ previous = previous, percent = 20 })
    raises("refused", "keys fell from 1,202 to 0", br.backup, { source = emptied, storage = storage, guard = guard })
    assert.is_false(shell.exists(storage .. "/backupmeta"))
  end)

  it("passes at each limit, and refuses just beyond it", function()
    local change = br.guard.max_change({ previous = totals(1000, 5000), percent = "10%" })
    for _, case in ipairs({
      { br.guard.min_keys("100"), totals(100, 0), totals(99, 0), "keys is 99, and the guard wants at least 100" },
      { br.guard.min_bytes("1KiB"), totals(0, 1024), totals(0, 1023), "1023 B, and the guard wants at least 1.00 KiB" },
      { change, totals(900, 5000), totals(899, 5000), "fell from 1,000 to 899, and the guard allows a change of 10%" },
      { change, totals(1100, 5500), totals(1100, 5501), "the size of the data rose" },
      { br.guard.max_change({ previous = totals(0, 0), percent = 50 }), totals(0, 0), totals(1, 1), "from 0 to 1" },
      { br.guard.max_change({ previous = totals(5), percent = 0, of = "keys" }), totals(5, 9), totals(6), "rose" },
    }) do
      case[1](case[2])
      raises("refused", case[4], case[1], case[3])
    end
  end)

  it("passes with no previous result, but never on a total that was not measured", function()
    local first = br.guard.max_change({ percent = 1 })
    first(totals(5, 5))
    for _, guard in ipairs({ first, br.guard.min_keys(0), br.guard.min_bytes(1) }) do
      raises("argument", "the backup has not measured", guard, totals())
    end
    local guard = br.guard.max_change({ previous = totals(), percent = 1 })
    raises("argument", "the previous backup has not measured", guard, totals(5, 5))
  end)

  it("combines guards, of which one that returns false refuses too", function()
    br.guard.all(nil, br.guard.min_keys(1), false)(totals(1))
    raises("refused", "at least 2", br.guard.all(nil, br.guard.min_keys(1), br.guard.min_keys(2)), totals(1))
    raises("refused", "not today", br.guard.all(function() return false, "not today" end), totals(1))
  end)
end)

describe("br.report", function()
  local GOOD = {
    operation = "backup", status = "success", id = "20261225T044414Z-3fa9c1", job = "shop",
    backup_ts = "447518343168000000", storage = "local:///backups/shop",
    started_at = "2026-12-25T04:44:14.120Z", finished_at = "2026-12-25T04:45:17.620Z", duration_seconds = 63.5,
    ranges_succeeded = 4, ranges_failed = 0, total_kvs = 1398, total_bytes = 408800, bytes_per_second = 6438,
    stored_bytes = 102451, warnings = { "unlogged writes" }, custom = { owner = "dba" },
  }
  local BAD = {
    operation = "restore", status = "failure", job = "=cmd|calc", started_at = "2026-12-25T05:00:00.000Z",
    warnings = {}, error = { kind = "io", message = 'a "b", | <i>\n\27[2J' },
  }

  it("renders text, from a result, a list or a run", function()
    local expected = "Backup succeeded: 1,398 keys, 399 KiB, 100 KiB stored, 1m 03s\n  storage: local:///backups/shop\n"
      .. "  warning: unlogged writes\n  owner: dba\n"
    assert.same({ expected, expected, expected },
      { br.report(GOOD), br.report({ GOOD }), br.report({ results = { GOOD } }) })
    assert.equal('Restore failed: a "b", | <i>\\x0a\\x1b[2J\n', br.report.text(BAD))
  end)

  it("renders a Markdown table that no text can break out of", function()
    local table_text = br.report({ GOOD, BAD }, "markdown")
    contains("| shop | backup | success | 1,398 | 399 KiB | 100 KiB | 1m 03s | unlogged writes |\n", table_text)
    contains('| =cmd\\|calc | restore | failure |  |  |  |  | a "b", \\| \\<i\\>\\\\x0a\\\\x1b\\[2J |\n', table_text)
  end)

  it("renders CSV that Python reads back, with no formula and no zero for what was not measured", function()
    local script = "import csv, json, sys; print(json.dumps(list(csv.DictReader(sys.stdin, strict=True))))"
    local csv = br.report.csv({ GOOD, BAD })
    local rows = cjson.decode(shell.output({ "/usr/bin/python3", "-c", script }, { stdin = csv }))
    assert.same({ "1398", '{"owner":"dba"}', "" }, { rows[1].total_kvs, rows[1].custom, rows[1].error })
    assert.same({ "", "'=cmd|calc", 'a "b", | <i>\\x0a\\x1b[2J' }, { rows[2].total_kvs, rows[2].job, rows[2].error })
  end)

  it("renders BR's summary line", function()
    assert.equal('[2026/12/25 04:45:17.620 +00:00] [INFO] [collector.go:77] ["Full Backup success summary"] '
      .. "[total-ranges=4] [ranges-succeed=4] [ranges-failed=0] [total-take=1m3.5s] [BackupTS=447518343168000000] "
      .. "[total-kv=1398] [total-kv-size=408.8kB] [average-speed=6.438kB/s] "
      .. "[backup-data-size(after-compressed)=102.5kB] [Size=102451]\n", br.report.br(GOOD, { title = "Full Backup" }))
    contains('["Raw Restore failed summary"] [total-ranges=1] [ranges-succeed=0] [ranges-failed=1] [unit-name=restore] '
      .. '[error="a \\"b\\", | <i>\\n\\u001b[2J"]\n', br.report(BAD, "br"))
  end)

  it("says the same later, of the recorded result", function()
    local storage, result = fixtures.backup({ custom = { owner = "dba" } })
    for _, format in ipairs({ "text", "markdown", "json", "csv", "br" }) do
      assert.equal(br.report(result, format), br.report(br.load(storage).result, format))
    end
    assert.equal(1202, cjson.decode(br.report.json(result)).total_kvs)
  end)

  it("refuses what is no result or no format", function()
    raises("argument", "takes a result", br.report.text, { 1 })
    raises("argument", "the results must be a table, not nil", br.report.text, nil)
    raises("argument", "one of text, markdown", br.report, GOOD, "html")
  end)
end)
