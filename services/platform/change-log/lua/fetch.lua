-- ARGV: an id for a new log, the reader's log id, the reader's offset.
-- Returns the log's id, its end, and the entries unless the reader has a gap.
local id, first = open_log(KEYS[1], ARGV[1])
local offset = tonumber(ARGV[3])
if id ~= ARGV[2] or offset < first then
  return { id, first + redis.call('STRLEN', KEYS[1]) - HEADER }
end
local entries = redis.call('GETRANGE', KEYS[1], HEADER + offset - first, '-1')
return { id, offset + #entries, entries }
