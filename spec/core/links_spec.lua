local shell = require("spec.support.shell")

local function without_code_blocks(path)
  return (("\n" .. shell.read_file(path)):gsub("\n *```.-\n *```", ""))
end

---The anchors that GitHub gives to a page's headings.
local function anchors_of(path)
  local anchors = {}
  for heading in without_code_blocks(path):gmatch("\n#+ ([^\n]+)") do
    anchors[heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

---Each relative link of a page, as { written, path, anchor }.
local function links_of(page)
  local links = {}
  for written in without_code_blocks(page):gsub("`[^`\n]*`", ""):gmatch("%]%(([^)%s]+)%)") do
    local file, anchor = written:match("^([^#]*)#?(.*)$")
    if not file:find("^%a+:") then
      local path = file == "" and page or (page:match("^.*/") or "") .. file
      table.insert(links, { written = written, path = path, anchor = anchor })
    end
  end
  return links
end

describe("the links of the manual", function()
  local pages = {}
  for _, name in ipairs(shell.list("docs")) do
    if name:find("%.md$") then table.insert(pages, "docs/" .. name) end
  end

  it("lead to files and headings that exist", function()
    local dead, anchored = {}, 0
    for _, page in ipairs({ "README.md", table.unpack(pages) }) do
      for _, link in ipairs(links_of(page)) do
        if link.anchor ~= "" then anchored = anchored + 1 end
        if not shell.exists(link.path) or link.anchor ~= "" and not anchors_of(link.path)[link.anchor] then
          table.insert(dead, page .. ": " .. link.written)
        end
      end
    end
    assert.same({}, dead)
    assert.is_true(anchored > 0)
  end)

  it("reach every page from the README", function()
    local linked = {}
    for _, link in ipairs(links_of("README.md")) do linked[link.path] = true end
    assert.is_true(#pages > 0)
    for _, page in ipairs(pages) do assert(linked[page], page .. " is not linked") end
  end)
end)
