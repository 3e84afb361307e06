# docker compose --profile gpu up --scale worker=2      (or --profile cpu; add --profile api or --profile console)
# JURYSTREAM_BUNDLE, in your shell or in .env, names other bundles. Those beside `open` are not for commercial use.
name: jurystream

x-settings: &settings
  JURYSTREAM_BUNDLE: ${JURYSTREAM_BUNDLE:-open}
  JURYSTREAM_HOST: 0.0.0.0 # inside the compose network only
  JURYSTREAM_REFEREE_URL: ${JURYSTREAM_REFEREE_URL:-}
  JURYSTREAM_REFEREE_MODEL: ${JURYSTREAM_REFEREE_MODEL:-}
  JURYSTREAM_REFEREE_KEY: ${JURYSTREAM_REFEREE_KEY:-}
  JURYSTREAM_REFEREE_FROM: ${JURYSTREAM_REFEREE_FROM:-}

x-models: &models
  build: { context: ., dockerfile: triton_repo/Dockerfile, target: triton }
  shm_size: 1gb
  init: true
  restart: unless-stopped # the command itself restarts a Triton whose model process has died
  volumes: [models:/cache]

x-triton: &triton
  <<: *models
  environment: *settings
  cpu_shares: 64 # a backlog gets the cores that the API leaves
  networks:
    default: { aliases: [triton] }

services:
  kafka:
    image: apache/kafka:4.2.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: [topics:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_MESSAGE_MAX_BYTES: 2097152 # a post's record may have 2 MB
      KAFKA_OFFSETS_RETENTION_MINUTES: 525600 # a year: only a group's offsets show that posts expired unread
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  triton-gpu:
    <<: *triton
    profiles: [gpu]
    environment:
      <<: *settings
      JURYSTREAM_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  triton-cpu:
    <<: *triton
    profiles: [cpu]

  worker: # it waits for Kafka and Triton by itself, and ends if it stalls
    build: { context: ., dockerfile: triton_repo/Dockerfile, target: worker }
    restart: unless-stopped
    init: true
    stop_grace_period: 20s
    depends_on: [kafka]
    environment:
      <<: *settings
      JURYSTREAM_KAFKA: kafka:19092
      JURYSTREAM_TRITON: triton:8001
      JURYSTREAM_HEALTH_PORT: 9464
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/ready')"]
      interval: 15s
      start_period: 10m

  api: # with a Triton of its own. It does not start without keys
    <<: *models
    profiles: [api]
    command: [api]
    stop_grace_period: 20s
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *settings
      JURYSTREAM_API_KEYS: ${JURYSTREAM_API_KEYS:-}
      JURYSTREAM_CORAL_SECRETS: ${JURYSTREAM_CORAL_SECRETS:-}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/ready')"]
      interval: 15s
      start_period: 30m

  console: # moderators sign in: docker compose exec console jurystream console add-user NAME
    build: { context: ., dockerfile: triton_repo/Dockerfile, target: worker }
    profiles: [console]
    command: [console]
    restart: unless-stopped
    init: true
    depends_on: [kafka]
    ports: ["127.0.0.1:8090:8090"]
    volumes: [console:/data]
    environment:
      <<: *settings
      JURYSTREAM_KAFKA: kafka:19092
      JURYSTREAM_TRITON: triton:8001
      JURYSTREAM_DATA_DIR: /data
      JURYSTREAM_DATABASE: ${JURYSTREAM_DATABASE:-}
      JURYSTREAM_CONSOLE_URL: ${JURYSTREAM_CONSOLE_URL:-}
      JURYSTREAM_CONSOLE_USER_HEADER: ${JURYSTREAM_CONSOLE_USER_HEADER:-}
      JURYSTREAM_CONSOLE_PROXIES: ${JURYSTREAM_CONSOLE_PROXIES:-}
      JURYSTREAM_AUDIT_SHARE: ${JURYSTREAM_AUDIT_SHARE:-}
      JURYSTREAM_TEXT_DAYS: ${JURYSTREAM_TEXT_DAYS:-}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8090/ready')"]
      interval: 15s

volumes:
  console:
  topics:
  models:
