#!/usr/bin/env bash
# Two Patroni nodes on the store's JSON routes: bootstrap, replicate, crash the leader,
# fail over when its lease ends. As root it runs them as the user postgres.
# It logs in as STORE_USER with STORE_PASSWORD, if they are set. Patroni 3.0 lists the members
# before it logs in, which etcd 3.7 refuses too, so use_proxies then keeps it to its hosts.
# It takes four ports. scenario.sh has the arguments.
source "$(dirname "$0")/scenario.sh"
need patroni initdb pg_ctl psql curl setpriv

REST_A=$PORT REST_B=$((PORT + 1)) SQL_A=$((PORT + 2)) SQL_B=$((PORT + 3))
[[ -z $CERTS ]] || cp "$CERTS"/{ca.crt,client.crt,client.key} "$D"
AS=()
if ((EUID == 0)); then
	chown -R postgres "$D"
	AS=(setpriv --reuid=postgres --regid=postgres --clear-groups)
fi
cd "$D" || exit 1

# node NAME REST-PORT SQL-PORT
node() {
	cat >"$1.yml" <<END
scope: scenario
name: $1
restapi: {listen: "127.0.0.1:$2", connect_address: "127.0.0.1:$2"}
etcd3:
  hosts: "$ENDPOINTS"
  protocol: $SCHEME
  ${CERTS:+cacert: $D/ca.crt}
  ${CERTS:+cert: $D/client.crt}
  ${CERTS:+key: $D/client.key}
  ${STORE_USER:+username: $STORE_USER}
  ${STORE_USER:+password: $STORE_PASSWORD}
  ${STORE_USER:+use_proxies: true}
watchdog: {mode: "off"}
bootstrap:
  dcs: {ttl: 20, loop_wait: 1, retry_timeout: 3}
  initdb: [no-sync, {auth: trust}, {locale: C}]
postgresql:
  listen: 127.0.0.1:$3
  connect_address: 127.0.0.1:$3
  data_dir: $D/$1
  pgpass: $D/$1.pgpass
  basebackup: [no-sync, {checkpoint: fast}]
  authentication: {superuser: {username: postgres}, replication: {username: repl, password: repl}}
  parameters: {unix_socket_directories: "$D", fsync: "off", shared_buffers: 16MB, dynamic_shared_memory_type: mmap}
END
	HOME=$D "${AS[@]}" patroni "$1.yml" >"$1.log" 2>&1 &
	PIDS+=($!)
}
pgstop() { [[ -f $D/$1/postmaster.pid ]] && "${AS[@]}" pg_ctl -D "$D/$1" -m immediate -t 30 stop; }
cleanup() {
	pgstop a
	pgstop b
}
role() { curl -sf --noproxy '*' -m 10 -o /dev/null "http://127.0.0.1:$1/$2"; }
sql() { PGCONNECT_TIMEOUT=10 timeout 30 psql -XAtq -h 127.0.0.1 -p "$1" -U postgres -c "$2"; }
rows() { [[ $(sql "$1" 'select count(*) from t') == "$2" ]]; }

node a "$REST_A" "$SQL_A"
await "a leads" role "$REST_A" primary
node b "$REST_B" "$SQL_B"
await "b follows" role "$REST_B" replica
must "write on a" sql "$SQL_A" 'create table t as select 1 as x'
await "row reaches b" rows "$SQL_B" 1
STEP="b must not lead while a lives"
! role "$REST_B" primary || exit 1

{
	kill -KILL "${PIDS[0]}"
	CRASHED=$SECONDS
	wait "${PIDS[0]}"
	pgstop a
} >/dev/null 2>&1
PIDS=("${PIDS[1]}")
await "b leads after the lease expires" role "$REST_B" primary
FAILOVER=$((SECONDS - CRASHED))
must "the lease did not expire early" test "$FAILOVER" -ge 15
await "write on b" sql "$SQL_B" 'insert into t values (2)'
must "both rows on b" rows "$SQL_B" 2
PASSED="bootstrap, replication, failover ${FAILOVER}s after the crash with ttl 20"
