# docker compose up                    two replicas on one volume, at ports 8000 and 8001
# LEASTWISE_DASK_SCHEDULER=tcp://scheduler:8786 docker compose --profile dask up
#                                      the same, with `source` fits on a Dask cluster

x-image: &image
  build: .
  restart: unless-stopped

x-tables: &tables ${LEASTWISE_TABLES:-./tables}:/tables:ro

x-replica: &replica
  <<: *image
  stop_grace_period: 70s
  volumes:
    - models:/data
    - *tables
  environment:
    LEASTWISE_API_KEY: ${LEASTWISE_API_KEY:-}
    LEASTWISE_READ_KEY: ${LEASTWISE_READ_KEY:-}
    # No key is needed only because the ports below are published on loopback.
    LEASTWISE_OPEN: "true"
    LEASTWISE_ALLOWED_HOSTS: localhost,127.0.0.1,replica-a,replica-b
    LEASTWISE_SOURCE_ROOT: /tables
    LEASTWISE_DASK_SCHEDULER: ${LEASTWISE_DASK_SCHEDULER:-}

x-dask: &dask
  <<: *image
  profiles: [dask]
  healthcheck:
    disable: true

services:
  replica-a:
    <<: *replica
    ports: ["127.0.0.1:8000:8000"]

  replica-b:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  # Dask runs any code that it is sent, so its ports are never published.
  scheduler:
    <<: *dask
    command: dask scheduler --no-dashboard

  worker:
    <<: *dask
    command: dask worker tcp://scheduler:8786 --no-dashboard
    volumes: [*tables]
    depends_on: [scheduler]
    deploy:
      replicas: 2

volumes:
  models:
