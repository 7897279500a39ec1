-- A slot is: identity (8 bytes), lease token (8), then VALUE and the value if it has one.
local NO_LEASE, VALUE = '--------', 'v'
local own, token = identity(), ARGV[1]
