# Three members on one machine, with TLS and client certificates throughout:
#   docker compose -f deploy/compose.yaml up -d
name: synod

x-founders: &founders --initial-cluster=n1=https://n1:2380,n2=https://n2:2380,n3=https://n3:2380

x-container: &container
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-member: &member
  <<: *container
  restart: unless-stopped

x-copier: &copier
  <<: *container
  network_mode: none
  depends_on:
    certs: {condition: service_completed_successfully}

services:
  # It makes the certificates the first time, and keeps them after that.
  certs:
    <<: *container
    command:
      - certs
      - --dir=/var/lib/synod/certs
      - --client=client
      - n1=n1,127.0.0.1
      - n2=n2,127.0.0.1
      - n3=n3,127.0.0.1
    network_mode: none
    volumes: ["certs:/var/lib/synod/certs"]

  # Each of these gives one member's volume that member's key, and no other.
  n1-certs:
    <<: *copier
    command: [certs, --dir=/var/lib/synod/certs, "n1=n1,127.0.0.1", --copy-to=/var/lib/synod/data]
    volumes: ["certs:/var/lib/synod/certs:ro", "n1-certs:/var/lib/synod/data"]

  n2-certs:
    <<: *copier
    command: [certs, --dir=/var/lib/synod/certs, "n2=n2,127.0.0.1", --copy-to=/var/lib/synod/data]
    volumes: ["certs:/var/lib/synod/certs:ro", "n2-certs:/var/lib/synod/data"]

  n3-certs:
    <<: *copier
    command: [certs, --dir=/var/lib/synod/certs, "n3=n3,127.0.0.1", --copy-to=/var/lib/synod/data]
    volumes: ["certs:/var/lib/synod/certs:ro", "n3-certs:/var/lib/synod/data"]

  n1:
    <<: *member
    command:
      - serve
      - --name=n1
      - --data-dir=/var/lib/synod/data
      - --certs-dir=/var/lib/synod/certs
      - --listen-client-urls=https://0.0.0.0:2379
      - --listen-peer-urls=https://0.0.0.0:2380
      - --advertise-client-urls=https://n1:2379
      - *founders
    ports: ["127.0.0.1:2379:2379"]
    volumes: ["n1:/var/lib/synod/data", "n1-certs:/var/lib/synod/certs:ro"]
    depends_on:
      n1-certs: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, /usr/bin/synod, status, "--endpoints=https://127.0.0.1:2379", --cacert=/var/lib/synod/certs/ca.crt,
        --cert=/var/lib/synod/certs/n1.crt, --key=/var/lib/synod/certs/n1.key]
      interval: 10s
      timeout: 8s

  n2:
    <<: *member
    command:
      - serve
      - --name=n2
      - --data-dir=/var/lib/synod/data
      - --certs-dir=/var/lib/synod/certs
      - --listen-client-urls=https://0.0.0.0:2379
      - --listen-peer-urls=https://0.0.0.0:2380
      - --advertise-client-urls=https://n2:2379
      - *founders
    ports: ["127.0.0.1:2381:2379"]
    volumes: ["n2:/var/lib/synod/data", "n2-certs:/var/lib/synod/certs:ro"]
    depends_on:
      n2-certs: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, /usr/bin/synod, status, "--endpoints=https://127.0.0.1:2379", --cacert=/var/lib/synod/certs/ca.crt,
        --cert=/var/lib/synod/certs/n2.crt, --key=/var/lib/synod/certs/n2.key]
      interval: 10s
      timeout: 8s

  n3:
    <<: *member
    command:
      - serve
      - --name=n3
      - --data-dir=/var/lib/synod/data
      - --certs-dir=/var/lib/synod/certs
      - --listen-client-urls=https://0.0.0.0:2379
      - --listen-peer-urls=https://0.0.0.0:2380
      - --advertise-client-urls=https://n3:2379
      - *founders
    ports: ["127.0.0.1:2383:2379"]
    volumes: ["n3:/var/lib/synod/data", "n3-certs:/var/lib/synod/certs:ro"]
    depends_on:
      n3-certs: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, /usr/bin/synod, status, "--endpoints=https://127.0.0.1:2379", --cacert=/var/lib/synod/certs/ca.crt,
        --cert=/var/lib/synod/certs/n3.crt, --key=/var/lib/synod/certs/n3.key]
      interval: 10s
      timeout: 8s

volumes:
  certs:
  n1:
  n2:
  n3:
  n1-certs:
  n2-certs:
  n3-certs:
