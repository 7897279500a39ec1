/** What to undo, latest first. */
export class Cleanups {
  private readonly steps: (() => unknown)[] = [];
  private running: Promise<void> = Promise.resolve();

  add(step: () => unknown): void {
    this.steps.push(step);
  }

  /** A step that fails does not stop the others. A second caller waits for the first. */
  run(): Promise<void> {
    this.running = this.running.then(async () => {
      for (let step = this.steps.pop(); step; step = this.steps.pop()) {
        try {
          await step();
        } catch (error) {
          console.error('Could not clean up:', error);
          process.exitCode = 1;
        }
      }
    });
    return this.running;
  }
}
