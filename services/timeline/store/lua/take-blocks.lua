-- ARGV: cap, the minimum number of keys in a block, the new ceiling in milliseconds.
-- Returns, for each inbox, its basis, the block's floor and its keys as one string, or '' if it gives no block.
local min_key_count, ceiling = tonumber(ARGV[2]), tonumber(ARGV[3])
local valid_prefix = identity() .. FINISHED

-- Returns the number of keys in `body` whose time is at least `time`.
local function count_keys_since(body, time)
  local low, high = 0, #body / 16 - 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if struct.unpack('>I6', body, middle * 16 + 1) >= time then low = middle + 1 else high = middle end
  end
  return low
end

local function take_block(name)
  local inbox = redis.call('GET', name)
  if not inbox or string.sub(inbox, 1, 16) ~= valid_prefix then return '' end
  local body, last_ceiling = body_of(inbox), struct.unpack('>I6', inbox, CEILING + 1)
  local first, last = count_keys_since(body, ceiling), count_keys_since(body, last_ceiling)
  if last - first < min_key_count then return '' end
  local floor = string.sub(body, -16)
  if struct.unpack('>I6', floor) < last_ceiling then floor = struct.pack('>I6I5I5', last_ceiling, 0, 0) end
  redis.call('SETRANGE', name, CEILING, struct.pack('>I6', ceiling))
  return string.sub(inbox, 17, 32) .. floor .. string.sub(body, first * 16 + 1, last * 16)
end

local reply = {}
for i, name in ipairs(KEYS) do
  reply[i] = take_block(name)
end
return reply
