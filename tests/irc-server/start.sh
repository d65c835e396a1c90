#!/usr/bin/env bash
# A real IRC server for tests: InspIRCd 3 + Atheme, on 127.0.0.1 only.
#
#   apt-get install --no-install-recommends inspircd atheme-services   (Debian 12)
#   start.sh PORT [ACCOUNT:PASSWORD ...]
#
# PORT 0 picks a free port. With no accounts given it creates alice:alicepass,
# bob:bobpass and gemini-test:geminipass. TLS_PORT=N (or 0) in the environment
# adds a TLS listener for localhost/127.0.0.1, signed by DIR/ca.pem (needs openssl).
#
# Once a SASL login has worked, it prints one line and stays in the foreground:
#   READY port=N tls_port=N|- dir=DIR
# SIGTERM, SIGINT or SIGHUP stops both daemons and removes DIR. After SIGKILL the
# daemons still exit, but DIR stays. Started by root, the daemons run as nobody.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
here=$(cd -- "$(dirname -- "$0")" && pwd)

die() { echo "start.sh: $*" >&2; exit 1; }
is_port() { [[ $1 =~ ^(0|[1-9][0-9]{0,4})$ ]] && (($1 < 65536)); }
listening() { grep -Eq "^ *[0-9]+: (0100007F|00000000):$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp; }
# Picks below the ephemeral range, so that no outgoing connection holds the port.
free_port() {
  local p
  while p=$((10000 + SRANDOM % 22000)); listening "$p"; do :; done
  echo "$p"
}

is_port "${1:-}" || die "usage: start.sh PORT [ACCOUNT:PASSWORD ...]"
port=$1 tls_port=${TLS_PORT:--}
shift
(($#)) || set -- alice:alicepass bob:bobpass gemini-test:geminipass
[[ $tls_port == - ]] || is_port "$tls_port" || die "bad TLS_PORT"
for pair; do
  [[ $pair =~ ^[A-Za-z][A-Za-z0-9_-]{0,30}:[^[:space:]]+$ ]] || die "bad ACCOUNT:PASSWORD for '${pair%%:*}'"
done
for program in inspircd atheme-services setpriv; do
  command -v "$program" >/dev/null || die "$program is not installed"
done
[[ $port != 0 ]] || port=$(free_port)
[[ $tls_port != 0 ]] || tls_port=$(free_port)
link_port=$(free_port)
! listening "$port" || die "port $port is in use"
[[ $tls_port == - ]] || ! listening "$tls_port" || die "port $tls_port is in use"

dir=$(mktemp -d "${TMPDIR:-/tmp}/irc-test.XXXXXX")
pids=()
# shellcheck disable=SC2317 # the trap runs it
cleanup() {
  if ((${#pids[@]})); then
    kill -KILL "${pids[@]}" || true
    wait || true
  fi 2>/dev/null
  rm -rf -- "$dir"
}
trap cleanup EXIT
trap 'exit 0' TERM INT HUP
fail() { tail -n 20 "$dir"/*.out "$dir"/*.log >&2 || true; die "$*"; }

link_pass=link$SRANDOM$SRANDOM
fill() {
  sed -e "s|@DIR@|$dir|g; s|@PORT@|$port|g; s|@TLSPORT@|$tls_port|g" \
      -e "s|@LINKPORT@|$link_port|g; s|@LINKPASS@|$link_pass|g" "$here/$1"
}
fill inspircd.conf.in >"$dir/inspircd.conf"
fill atheme.conf.in >"$dir/atheme.conf"

if [[ $tls_port != - ]]; then
  fill tls.conf.in >>"$dir/inspircd.conf"
  req=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
  { "${req[@]}" -subj /CN=test-ca -keyout "$dir/ca.key" -out "$dir/ca.pem" &&
    "${req[@]}" -subj /CN=localhost -keyout "$dir/key.pem" -out "$dir/cert.pem" \
      -CA "$dir/ca.pem" -CAkey "$dir/ca.key" -addext basicConstraints=CA:FALSE \
      -addext subjectAltName=DNS:localhost,IP:127.0.0.1
  } >"$dir/openssl.out" 2>&1 || fail "could not make a certificate"
fi

now=$(date +%s) n=0
{
  echo "DBV 12"
  for pair in "$@" "startup-probe:$link_pass"; do
    printf 'MU T%08d %s %s test@test.invalid %s %s + default\n' $((++n)) "${pair%%:*}" "${pair#*:}" "$now" "$now"
    printf 'MN %s %s %s %s\n' "${pair%%:*}" "${pair%%:*}" "$now" "$now"
  done
} >"$dir/services.db"

run=(setpriv --pdeathsig KILL)
if ((EUID == 0)); then # neither daemon is meant to run as root
  chown -R nobody: "$dir"
  run+=(--reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi
cd "$dir"

"${run[@]}" inspircd --nofork --config "$dir/inspircd.conf" </dev/null >inspircd.out 2>&1 &
pids+=($!)
until listening "$port" && listening "$link_port"; do
  if ! kill -0 "${pids[0]}" 2>/dev/null || ((SECONDS >= 20)); then fail "inspircd did not start"; fi
  sleep 0.05
done

"${run[@]}" atheme-services -n -c "$dir/atheme.conf" -D "$dir" -l "$dir/atheme.log" -p "$dir/atheme.pid" \
  </dev/null >atheme.out 2>&1 &
pids+=($!)

sasl_works() (
  exec 3<>"/dev/tcp/127.0.0.1/$port"
  printf 'CAP LS 302\r\nCAP REQ sasl\r\nAUTHENTICATE PLAIN\r\n' >&3
  while read -r -t 2 line <&3; do
    case $line in
      *AUTHENTICATE*) printf 'AUTHENTICATE %s\r\n' "$(printf '\0startup-probe\0%s' "$link_pass" | base64 -w0)" >&3 ;;
      *" 903 "*) exit 0 ;;
      *" 904 "* | *" NAK "*) exit 1 ;;
    esac
  done
  exit 1
)
until sasl_works 2>/dev/null; do
  if ! kill -0 "${pids[1]}" 2>/dev/null || ((SECONDS >= 30)); then fail "SASL did not come up"; fi
  sleep 0.1
done

echo "READY port=$port tls_port=$tls_port dir=$dir"
wait -n || true
fail "a daemon exited"
