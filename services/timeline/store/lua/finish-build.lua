-- ARGV: cap, token, the body that was built, time to live.
local own, inbox = identity(), redis.call('GET', KEYS[1])
if not inbox or string.sub(inbox, 1, 16) ~= own .. ARGV[2] then return end

local pushed, body = body_of(inbox), ARGV[3]
if compare(pushed, #pushed - 15, string.sub(body, -16)) > 0 then
  -- So much was pushed meanwhile that some was trimmed. The higher floor holds, so merge the other way round.
  pushed, body = body, pushed
end
for at = 1, #pushed - 16, 16 do
  body = with_key(body, string.sub(pushed, at, at + 15))
end
redis.call('SET', KEYS[1], assemble(own .. FINISHED .. string.sub(inbox, 17, HEADER), body), 'PX', ARGV[4])
