-- ARGV: the epoch at which the refill began.
if current_epoch() == tonumber(ARGV[1]) then add_mark(WHOLE, 0) end
