-- ARGV: an id for a new log, the framed entries.
local MAX_BYTES, KEPT_BYTES = 96000, 72000

local _, first = open_log(KEYS[1], ARGV[1])
local length = redis.call('APPEND', KEYS[1], ARGV[2])
if length > MAX_BYTES then
  -- The cut may split an entry: readers stand only between entries, so none starts there.
  local log = redis.call('GET', KEYS[1])
  local dropped = length - HEADER - KEPT_BYTES
  redis.call('SET', KEYS[1], string.sub(log, 1, 44) .. struct.pack('>d', first + dropped) .. string.sub(log, -KEPT_BYTES))
end
