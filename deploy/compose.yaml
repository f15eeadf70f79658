# DATA=/srv/scans docker compose -f deploy/compose.yaml run --rm job
# A Dask scheduler runs any code that it is sent, so no port is published and the network has no way in or out.
name: dwsc

x-dwsc: &dwsc
  image: dwsc
  pull_policy: never
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  networks: [private]
  volumes:
    - ${DATA:?set DATA to the folder that holds job.toml}:/data

services:
  scheduler:
    <<: *dwsc
    command: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
  worker:
    <<: *dwsc
    command:
      [dask, worker, "tcp://scheduler:8786", --nthreads, "2", --memory-limit, 4GB,
       --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    depends_on: [scheduler]
    restart: unless-stopped
    deploy:
      replicas: 2
  job:
    <<: *dwsc
    command: [dwsc, run, /data/job.toml]
    depends_on: [scheduler, worker]
    restart: on-failure:2
    environment:
      DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786

networks:
  private:
    internal: true
