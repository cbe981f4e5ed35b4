# Every kind of setting.
enabled: true
database: ${DATABASE_URL:sqlite://shop.db}
table: shop_outbox
schema_mode: validate
instance: café-1
workers: 16
work: [default, mail]
queues:
  mail:
    workers: 2
max_attempts: 10
backoff:
  first: 2s
  limit: 10m
lease: 30s
poll_interval: 500ms
poll_batch: 5000
archive: 7d
wakeup: memory
relay:
  listen: 127.0.0.1:9000
  pressure_threshold: 0.9
channel_defaults:
  batch_size: 500
  sink:
    type: broker
    brokers:
      - one:9092
      - two:9092
channels:
  orders:
    batch_wait: 20ms
    sink:
      topic: orders
  payments:
    table: payment_events
    batch_size: 1000
    backoff:
      limit: 5s
    sink:
      topic: payments
      tls: true
  audit:
    enabled: false
