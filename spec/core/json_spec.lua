local br = require("brlua")
local cjson = require("cjson")
local expect = require("spec.support.expect")

local json = br.json

describe("br.json", function()
  for text, value in pairs({
    ["9007199254740993"] = 9007199254740993,
    ["-9223372036854775808"] = math.mininteger,
    ["1.0"] = 1.0,
    ["0.1"] = 0.1,
    ["0.30000000000000004"] = 0.1 + 0.2,
    ["1e+300"] = 1e300,
    ["false"] = false,
    ["null"] = json.null,
    ["{}"] = {},
    ["[]"] = json.array(),
    ["[1,null,[]]"] = { 1, json.null, json.array() },
    ['{"a":{"c":true},"b":2}'] = { b = 2, a = { c = true } },
    ['"é😀/\\"\\\\\\n\\u0000\\u001b\\u009b"'] = 'é😀/"\\\n\0\27\u{9b}',
  }) do
    it("writes and reads " .. text .. " exactly", function()
      assert.equal(text, json.encode(value))
      assert.same(value, json.decode(text))
      assert.equal(text, json.encode(json.decode(text)))
    end)
  end

  it("writes strings that lua-cjson reads back, and reads those it writes", function()
    local all = {}
    for point = 0, 0x2ff do table.insert(all, utf8.char(point)) end
    assert.same(all, cjson.decode(json.encode(all)))
    assert.same(all, json.decode(cjson.encode(all)))
  end)

  it("reads surrogate pairs, exponents and white space", function()
    assert.same({ "😀", 1500.0 }, json.decode(' [ "\\ud83d\\uDE00" ,\r\n\t1.5E3 ] '))
  end)

  it("indents on request", function()
    assert.equal('{\n  "a": [\n    1\n  ],\n  "b": {}\n}', json.encode({ a = { 1 }, b = {} }, { pretty = true }))
  end)

  it("refuses what JSON cannot hold, and says where it is", function()
    local deep = {}
    for _ = 1, 200 do deep = { deep } end
    expect.raises("argument", "the value.a[2] is infinite", json.encode, { a = { 1, math.huge } })
    expect.raises("argument", "not UTF-8", json.encode, { ["\237\160\128"] = 1 })
    expect.raises("argument", "nor 1 to n", json.encode, { [1] = 1, [3] = 3 })
    expect.raises("argument", "is a userdata", json.encode, io.stdout)
    expect.raises("argument", "more than 200 deep", json.encode, deep)
  end)

  it("refuses text that is not JSON, or that it would have to round", function()
    for _, text in ipairs({
      "", "[1,]", "[1 2]", '{"a"}', '{"a":1,}', "{a:1}", "01", "1.", ".5", "+1", "NaN", "tru", "1 1", "'a'", '"a',
      '"\n"', '"\\x41"', '"\\ud83d"', '"\255"', "9223372036854775808", "1e999", ("["):rep(100000),
    }) do
      expect.raises("argument", "bad JSON at byte", json.decode, text)
    end
  end)
end)
