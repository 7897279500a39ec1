set_epoch(NEW_EPOCH)
