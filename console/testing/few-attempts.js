// Loaded into the server, so that a failing job is a dead letter at once, and not after a minute.
import { DEFAULT_RETRIES } from '../../dist/services/platform/bus/bus.js';

DEFAULT_RETRIES.maxAttempts = 1;
