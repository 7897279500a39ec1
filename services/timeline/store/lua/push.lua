-- ARGV: cap, the key in hexadecimal, the minimum number of keys in a block.
-- A stale inbox may be pushed to: nobody will read it. Returns the indexes in KEYS of the inboxes that are due a block.
local key = string.gsub(ARGV[2], '..', function(pair) return string.char(tonumber(pair, 16)) end)
local time = struct.unpack('>I6', key)
local call, unpack_top = redis.call, struct.unpack

-- What to write after the header to put the key below this many free slots.
local patches = setmetatable({}, { __index = function(made, free)
  made[free] = string.sub(key, 1, 6) .. string.char(free) .. string.rep(EMPTY_SLOT, free) .. key
  return made[free]
end })

-- Offsets are made text once, as Redis formats a number anew in every call.
local SLOTS, full_free = HEADER + 7, free_slots_for(cap)
local full_length = SLOTS + 16 * (full_free + cap + 1)
local kept_from, kept_to = tostring(SLOTS), tostring(SLOTS + 16 * (cap - 1) - 1)
local moved_to, floor_at = tostring(SLOTS + 16 * (full_free + 1)), tostring(full_length - 16)

-- Trims a full inbox in place. Lua hashes every string that it makes, so the keys pass through it only once.
local function slide(name)
  local kept = call('GETRANGE', name, kept_from, kept_to)
  call('SETRANGE', name, '44', patches[full_free])
  call('SETRANGE', name, moved_to, kept)
  call('SETRANGE', name, floor_at, string.sub(kept, -16))
end

-- Whether the inbox has enough keys above its last block. Tested only on the slow paths, once in about 17 pushes.
local function is_block_due(name, free)
  local offset = SLOTS + 16 * (free + ARGV[3] - 1)
  local key_time = call('GETRANGE', name, offset, offset + 5)
  return key_time ~= '' and unpack_top('>I6', key_time) >= unpack_top('>I6', call('GETRANGE', name, '38', '43'))
end

local due_indexes = {}
for index, name in ipairs(KEYS) do
  local top = call('GETRANGE', name, '44', '50')
  if top ~= '' then
    local top_time, free = unpack_top('>I6B', top)
    if top_time < time and free > 0 then
      call('SETRANGE', name, '44', patches[free - 1])
    else
      if is_block_due(name, free) then due_indexes[#due_indexes + 1] = index end
      if top_time < time and cap > 1 and call('STRLEN', name) == full_length then
        slide(name)
      else
        local inbox = call('GET', name)
        call('SET', name, assemble(string.sub(inbox, 1, HEADER), with_key(body_of(inbox), key)), 'KEEPTTL')
      end
    end
  end
end
return due_indexes
