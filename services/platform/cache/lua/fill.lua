-- ARGV: token, time to live, then a value for each key.
for i, key in ipairs(KEYS) do
  if redis.call('GETRANGE', key, '0', '15') == own .. token then
    redis.call('SET', key, own .. NO_LEASE .. VALUE .. ARGV[i + 2], 'PX', ARGV[2])
  end
end
