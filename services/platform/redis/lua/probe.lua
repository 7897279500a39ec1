-- Not marked read-only, so a replica rejects it. The write stops allkeys-lrm from evicting EPOCH_KEY first.
set_epoch(identity())
return SERVER_ID
