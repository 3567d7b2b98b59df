telemetry:
  enabled: false

nux:
  enabled: false

# A run waits for the queue's next pass, so a short interval keeps the cut-off sharp.
# Each pass costs CPU, though, even when nothing is queued.
run_queue:
  dequeue_interval_seconds: 2
  dequeue_use_threads: true

sensors:
  use_threads: true

schedules:
  use_threads: true

# Sensors tick every few seconds, and each poll is a tick that succeeds. Failed ticks are kept.
retention:
  sensor:
    purge_after_days:
      skipped: 1
      success: 7
  schedule:
    purge_after_days:
      skipped: 7
