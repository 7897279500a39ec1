-- An inbox is: identity (8 bytes), builder's token or FINISHED (8), basis (16), time of renewal (6),
-- ceiling of the last block (6), time at the top of the body (6), number of free slots (1),
-- the free slots (16 each), and the body: keys, newest first, then the floor.
-- A push writes into the last free slot, so the string keeps its exact size; APPEND would double it.
local CEILING, HEADER, FINISHED, MAX_FREE = 38, 44, '--------', 16
local EMPTY_SLOT = string.rep('\0', 16)
local cap = tonumber(ARGV[1])

local function body_of(inbox)
  return string.sub(inbox, HEADER + 8 + 16 * string.byte(inbox, HEADER + 7))
end

-- Compares the key at `at` with `key`, as numbers: Lua orders strings by the server's locale.
local function compare(body, at, key)
  local a1, a2, a3 = struct.unpack('>I6I5I5', body, at)
  local b1, b2, b3 = struct.unpack('>I6I5I5', key)
  if a1 ~= b1 then return a1 - b1 end
  if a2 ~= b2 then return a2 - b2 end
  return a3 - b3
end

-- The body with `key` in its place. A key below the floor is none of this inbox's business.
local function with_key(body, key)
  local count = #body / 16 - 1
  if compare(body, count * 16 + 1, key) > 0 then return body end
  local low, high = 0, count
  while low < high do
    local middle = math.floor((low + high) / 2)
    local order = compare(body, middle * 16 + 1, key)
    if order == 0 then return body end
    if order > 0 then low = middle + 1 else high = middle end
  end
  return string.sub(body, 1, low * 16) .. key .. string.sub(body, low * 16 + 1)
end

local function free_slots_for(count)
  return math.min(MAX_FREE, 2 + math.floor(count / 8))
end

-- Trims the body to the cap, which raises the floor to the oldest key kept, and puts new free slots before it.
local function assemble(header, body)
  local count = #body / 16 - 1
  if count > cap then
    count = cap
    body = string.sub(body, 1, cap * 16) .. string.sub(body, cap * 16 - 15, cap * 16)
  end
  local free = free_slots_for(count)
  return header .. string.sub(body, 1, 6) .. string.char(free) .. string.rep(EMPTY_SLOT, free) .. body
end
