# shellcheck shell=bash
# What ./quickstart, tests/run and the benchmark need to get going on a fresh Debian machine.
# Source this from the top of the tree.

# shellcheck disable=SC2034
{
	BUILD_PACKAGES=(autoconf automake build-essential pkg-config tzdata libcurl4-openssl-dev libevent-dev libfyaml-dev
		libgmp-dev libhiredis-dev libmariadb-dev libpcre2-dev libpq-dev libsqlite3-dev libssl-dev libsystemd-dev
		libutf8proc-dev libxxhash-dev libyajl-dev libzstd-dev uthash-dev zlib1g-dev)
	SERVER_PACKAGES=(mariadb-client mariadb-server-core postgresql python3-psycopg2 python3-pymysql python3-redis)
	# Debian's own, which sees the python3-* packages.
	PYTHON=/usr/bin/python3
	# For programs that Debian does not have.
	TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/st-agent
}

install_packages() {
	local package missing=() as_root=()
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || as_root=(sudo)
	echo "Installing with apt-get: ${missing[*]}"
	"${as_root[@]}" apt-get -qq update
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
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

# build [CONFIGURE_OPTION...]: in the current folder.
build() {
	[[ -x configure ]] || autoreconf --install 2>/dev/null
	[[ -f Makefile ]] || ./configure --quiet "$@"
	make --silent --jobs "$(nproc)" V=0 >/dev/null
}
