# shellcheck shell=bash
# What ./quickstart, tests/run and the benchmark need to get going on a fresh Debian machine.
# Source this from the top of the tree.

# shellcheck disable=SC2034
{
	BUILD_PACKAGES=(autoconf automake build-essential pkgconf tzdata libcurl4-openssl-dev libdeflate-dev libevent-dev libfyaml-dev
		libgmp-dev libhiredis-dev libmariadb-dev libpcre2-dev libpq-dev libsqlite3-dev libssl-dev libsystemd-dev
		librdkafka-dev libutf8proc-dev libxxhash-dev libyajl-dev libzstd-dev uthash-dev)
	SERVER_PACKAGES=(mariadb-client mariadb-server-core postgresql python3-psycopg2 python3-pymysql python3-redis)
	FUZZ_PACKAGES=(clang-14 libclang-rt-14-dev llvm-14)
	# Debian's own, which sees the python3-* packages.
	PYTHON=/usr/bin/python3
	# For programs that Debian does not have.
	TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/st-agent
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# The servers among our packages that have a unit on this machine.
server_units() {
	[[ -d /run/systemd/system ]] || return 0
	systemctl list-unit-files --no-legend {postgresql,redis-server,clickhouse-server,prometheus}.service |
		cut -d ' ' -f 1 || true
}

# Debian starts a server as it installs it. We start our own, so a service that was not there before is turned off.
install_packages() {
	local package unit missing=() units_before
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	echo "Installing with apt-get: ${missing[*]}"
	units_before=$(server_units)
	as_root apt-get -qq update
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
	for unit in $(server_units); do
		if ! grep -qxF "$unit" <<<"$units_before"; then
			echo "Turning off $unit; to have it, run: systemctl enable --now $unit"
			as_root systemctl disable --now --quiet "$unit"
		fi
	done
}

# For a package that not every release of Debian has.
is_available() {
	is_installed "$1" && return
	as_root apt-get -qq update
	apt-get -qq --simulate install "$1" &>/dev/null
}

# skip WHAT WHY: says what is left out. CI may leave nothing out.
skip() {
	if [[ -n ${CI:-} ]]; then
		echo "CI needs $1, but $2" >&2
		exit 1
	fi
	echo "Skipping $1: $2"
}

# install_from_conda NAME FILE PACKAGE...: makes $TOOLS/NAME, unless FILE is there. Fails without micromamba.
install_from_conda() {
	local prefix=$TOOLS/$1 file=$2
	shift 2
	[[ -e $prefix/$file ]] && return
	command -v micromamba >/dev/null || return
	echo "Installing from conda-forge into $prefix: $*"
	micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
}

# Sets MYSQL_PREFIX, unless it is set already. Debian has no MySQL.
install_mysql() {
	[[ -n ${MYSQL_PREFIX:-} ]] && return
	install_from_conda mysql bin/mysqld mysql-server=8.4 mysql-client=8.4 mysql-devel=8.4 &&
		export MYSQL_PREFIX=$TOOLS/mysql
}

# Sets PG17_BIN, unless it is set already or Debian's PostgreSQL is as new.
install_postgres_17() {
	local tools=$TOOLS
	[[ -n ${PG17_BIN:-} ]] && return
	dpkg --compare-versions "$(dpkg-query -W -f '${Version}' postgresql)" ge 17 && return
	# Root runs the server as the user postgres, who cannot enter root's home.
	((EUID == 0)) && tools=/var/cache/st-agent
	TOOLS=$tools install_from_conda postgres bin/postgres postgresql=17 && export PG17_BIN=$tools/postgres/bin
}

# build [CONFIGURE_OPTION...]: in the current folder.
# shellcheck disable=SC2120
build() {
	local said
	[[ -x configure ]] || said=$(autoreconf --install 2>&1) || {
		echo "$said" >&2
		return 1
	}
	[[ -f Makefile ]] || ./configure --quiet "$@"
	make --silent --jobs "$(nproc)" V=0 >/dev/null
}
