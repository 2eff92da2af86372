#include "lib/mysql_login.h"

#include "lib/task.h"

#include <errmsg.h>
#include <errno.h>
#include <mysqld_error.h>
#include <openssl/x509.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CONNECT_TIMEOUT_MS = 10000, PACKET_MAX = 1 << 30 };

enum tls { TLS_OFF, TLS_PREFERRED, TLS_REQUIRED, TLS_VERIFY_CA, TLS_VERIFY_IDENTITY };

/*
 * Neither library can be interrupted while it connects. So a login has a thread of its own and copies of all
 * that it needs, and whichever of the thread and the task leaves last frees it.
 */
struct login {
	struct arena arena;
	struct sql_address address;
	const char *socket, *ca, *certificate, *key;
	enum tls tls;
	bool fetch_public_key;
	int connect_ms, read_ms;
	MYSQL *handle;
	bool succeeded, lacks_tls;
	int done; /* an eventfd */
	atomic_int holders;
};

/* The first of `names`, which are separated by spaces, that the URL has. */
static const char *parameter(const struct login *login, const char *names)
{
	const struct node *all = login->address.parameters;
	for (size_t len; (len = strcspn(names, " ")) > 0; names += len + (names[len] == ' '))
		for (size_t i = 0; i < all->count; i++)
			if (strlen(all->items[i]->key) == len && strncasecmp(all->items[i]->key, names, len) == 0)
				return all->items[i]->text;
	return NULL;
}

static bool read_flag(const struct login *login, const char *name, bool *flag, struct error *err)
{
	const char *text = parameter(login, name);
	if (text == NULL)
		return true;
	*flag = strcasecmp(text, "true") == 0 || strcasecmp(text, "yes") == 0 || strcmp(text, "1") == 0;
	return *flag || strcasecmp(text, "false") == 0 || strcasecmp(text, "no") == 0 || strcmp(text, "0") == 0 ||
	    error_set(err, ERROR_JOB, "the URL's %s must be true or false, not \"%s\"", name, text);
}

static bool read_milliseconds(const struct login *login, const char *name, int *ms, struct error *err)
{
	const char *text = parameter(login, name);
	char *end;
	if (text == NULL)
		return true;
	long number = strtol(text, &end, 10);
	if (*end != '\0' || number < 0 || number > INT32_MAX - 1000)
		return error_set(err, ERROR_JOB, "the URL's %s must be milliseconds, not \"%s\"", name, text);
	*ms = number > 0 ? (int)number : *ms;
	return true;
}

static bool read_path(const struct login *login, const char *names, const char **path, struct error *err)
{
	*path = parameter(login, names);
	if (*path != NULL && strncmp(*path, "file:", 5) == 0)
		*path += strncmp(*path, "file://", 7) == 0 ? 7 : 5;
	return *path == NULL || access(*path, R_OK) == 0 ||
	    error_set(err, ERROR_PERMANENT, "cannot read the TLS file \"%s\": %s", *path, strerror(errno));
}

static bool read_tls_mode(struct login *login, const char *text, struct error *err)
{
	static const char *const spellings[][2] = { { "disabled", "disable" }, { "preferred", "preferred" },
		{ "required", "trust" }, { "verify_ca", "verify-ca" }, { "verify_identity", "verify-full" } };
	for (login->tls = TLS_OFF; login->tls < COUNT(spellings); login->tls++)
		if (!strcasecmp(text, spellings[login->tls][0]) || !strcasecmp(text, spellings[login->tls][1]))
			return true;
	error_set(err, ERROR_JOB, "the URL's sslMode \"%s\" is not known", text);
	return error_hint(err, "Use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY.");
}

static bool read_tls(struct login *login, struct error *err)
{
	bool use = true, require = false, verify = false;
	if (!read_path(login, "sslCa ssl-ca serverSslCert trustCertificateKeyStoreUrl", &login->ca, err) ||
	    !read_path(login, "sslCert ssl-cert clientCertificateKeyStoreUrl", &login->certificate, err) ||
	    !read_path(login, "sslKey ssl-key", &login->key, err))
		return false;
	login->key = login->key ? login->key : login->certificate;
	verify = login->ca != NULL;
	if (!read_flag(login, "useSSL", &use, err) || !read_flag(login, "requireSSL", &require, err) ||
	    !read_flag(login, "verifyServerCertificate", &verify, err))
		return false;
	if (parameter(login, "sslMode") != NULL)
		return read_tls_mode(login, parameter(login, "sslMode"), err);
	if (!use && !require)
		login->tls = TLS_OFF;
	else if (verify)
		login->tls = TLS_VERIFY_CA;
	else if (require || parameter(login, "useSSL") != NULL || login->certificate != NULL)
		login->tls = TLS_REQUIRED;
	else
		login->tls = login->socket ? TLS_OFF : TLS_PREFERRED;
	return true;
}

static bool read_parameters(struct login *login, struct error *err)
{
	login->socket = parameter(login, "socket localSocket unixSocket junixsocket.file");
	login->connect_ms = CONNECT_TIMEOUT_MS;
	login->fetch_public_key = true;
	return read_tls(login, err) && read_flag(login, "allowPublicKeyRetrieval", &login->fetch_public_key, err) &&
	    read_milliseconds(login, "connectTimeout", &login->connect_ms, err) &&
	    read_milliseconds(login, "socketTimeout", &login->read_ms, err);
}

#ifdef LIBMARIADB
int ma_pvio_register_callback(my_bool add, void (*callback)(int, MYSQL *, const unsigned char *, size_t));

static _Thread_local struct login *awaiting_greeting;

/*
 * If the server offers no TLS, libmariadb logs in without it, and may even send the password as though it had
 * it. So the greeting is looked at first:
 * | length:3 | sequence:1 | 10 | version, NUL | connection:4 | scramble:8 | 0 | capabilities:2 |
 */
static void look_at_greeting(int writing, MYSQL *handle, const unsigned char *bytes, size_t len)
{
	struct login *login = awaiting_greeting;
	if (login == NULL || writing || (ssize_t)len <= 0)
		return;
	awaiting_greeting = NULL;
	if (len > 4 && bytes[4] == 0xff)
		return;
	size_t at = len > 5 ? 5 + strnlen((const char *)bytes + 5, len - 5) + 14 : len;
	if (at + 2 <= len && (bytes[at + 1] << 8 & CLIENT_SSL))
		return;
	handle->options.use_ssl = 0;
	login->lacks_tls = login->tls >= TLS_REQUIRED;
	if (login->lacks_tls)
		shutdown(mysql_handle_socket(handle), SHUT_RDWR);
}

static void start_library(void)
{
	mysql_library_init(0, NULL, NULL);
	ma_pvio_register_callback(1, look_at_greeting);
}

static void set_tls_mode(struct login *login)
{
	my_bool use = login->tls != TLS_OFF, verify = login->tls == TLS_VERIFY_IDENTITY;
	mysql_options(login->handle, MYSQL_OPT_SSL_ENFORCE, &use);
	mysql_options(login->handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify);
	/* Only a server that has proved who it is may ask for the password itself. */
	if (login->tls < TLS_VERIFY_CA)
		mysql_options(login->handle, MARIADB_OPT_RESTRICTED_AUTH,
		    "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec");
	awaiting_greeting = login;
}

int mysql_handle_socket(MYSQL *handle)
{
	return mysql_get_socket(handle);
}
#else
static void start_library(void)
{
	mysql_library_init(0, NULL, NULL);
}

static void set_tls_mode(struct login *login)
{
	unsigned mode = SSL_MODE_DISABLED + login->tls;
	mysql_options(login->handle, MYSQL_OPT_SSL_MODE, &mode);
	mysql_options(login->handle, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &login->fetch_public_key);
}

int mysql_handle_socket(MYSQL *handle)
{
	return handle->net.fd;
}
#endif

static void set_options(struct login *login)
{
	MYSQL *handle = login->handle;
	unsigned connect_s = (unsigned)(login->connect_ms + 999) / 1000;
	unsigned read_s = (unsigned)(login->read_ms + 999) / 1000;
	unsigned protocol = login->socket ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP, local_data = 1;
	unsigned long packet_max = PACKET_MAX;
	mysql_options(handle, MYSQL_OPT_CONNECT_TIMEOUT, &connect_s);
	if (read_s > 0)
		mysql_options(handle, MYSQL_OPT_READ_TIMEOUT, &read_s);
	mysql_options(handle, MYSQL_OPT_PROTOCOL, &protocol);
	mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &local_data);
	mysql_options(handle, MYSQL_OPT_MAX_ALLOWED_PACKET, &packet_max);
	mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
	mysql_options4(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "st-agent");
	if (login->tls >= TLS_VERIFY_CA && login->ca != NULL)
		mysql_options(handle, MYSQL_OPT_SSL_CA, login->ca);
	else if (login->tls >= TLS_VERIFY_CA)
		mysql_options(handle, MYSQL_OPT_SSL_CAPATH, X509_get_default_cert_dir());
	if (login->tls != TLS_OFF && login->certificate != NULL) {
		mysql_options(handle, MYSQL_OPT_SSL_CERT, login->certificate);
		mysql_options(handle, MYSQL_OPT_SSL_KEY, login->key);
	}
	set_tls_mode(login);
}

static void login_release(struct login *login)
{
	if (atomic_fetch_sub(&login->holders, 1) > 1)
		return;
	if (login->handle != NULL)
		mysql_close(login->handle);
	close(login->done);
	arena_free(&login->arena);
	free(login);
}

static void *login_main(void *arg)
{
	struct login *login = arg;
	const struct sql_address *to = &login->address;
	set_options(login);
	login->succeeded =
	    mysql_real_connect(login->handle, login->socket ? "localhost" : to->host, to->user, to->password,
	        to->database, (unsigned)to->port, login->socket, CLIENT_MULTI_STATEMENTS | CLIENT_FOUND_ROWS);
	if (login->succeeded && login->tls >= TLS_REQUIRED && mysql_get_ssl_cipher(login->handle) == NULL)
		login->lacks_tls = true;
	eventfd_write(login->done, 1);
	login_release(login);
	mysql_thread_end();
	return NULL;
}

static void login_start(struct login *login)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_t thread;
	sigset_t all, before;
	pthread_once(&once, start_library);
	login->handle = mysql_init(NULL);
	login->holders++;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (login->handle == NULL || pthread_create(&thread, NULL, login_main, login) != 0)
		abort();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_detach(thread);
}

static bool is_transient(unsigned code)
{
	/* The two libraries' headers do not name the same errors. */
	static const unsigned short codes[] = { CR_CONNECTION_ERROR, CR_CONN_HOST_ERROR, CR_UNKNOWN_HOST,
		CR_SERVER_GONE_ERROR, CR_SERVER_HANDSHAKE_ERR, CR_SERVER_LOST, CR_SERVER_LOST_EXTENDED,
		CR_SSL_CONNECTION_ERROR, 1021 /* disk full */, ER_CON_COUNT_ERROR, ER_OUT_OF_RESOURCES,
		ER_OUTOFMEMORY, ER_SERVER_SHUTDOWN, ER_GET_ERRNO, ER_RECORD_FILE_FULL, ER_CANT_CREATE_THREAD,
		ER_ABORTING_CONNECTION, ER_NET_READ_ERROR, ER_NET_READ_INTERRUPTED, ER_NET_ERROR_ON_WRITE,
		ER_NET_WRITE_INTERRUPTED, ER_NEW_ABORTING_CONNECTION, ER_ERROR_DURING_COMMIT,
		ER_TOO_MANY_USER_CONNECTIONS, ER_USER_LIMIT_REACHED, ER_LOCK_WAIT_TIMEOUT, ER_LOCK_DEADLOCK,
		ER_OPTION_PREVENTS_STATEMENT, ER_QUERY_INTERRUPTED,
		ER_UNKNOWN_COM_ERROR /* a Galera node that is not ready */, ER_READ_ONLY_MODE,
		ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, ER_NEED_REPREPARE, 1927 /* killed */,
		1969 /* statement timeout */, 3024 /* statement timeout */, 3032 /* offline mode */,
		3169 /* killed */, 4031 /* idle too long */ };
	for (size_t i = 0; i < COUNT(codes); i++)
		if (codes[i] == code)
			return true;
	return false;
}

bool mysql_report(MYSQL *handle, struct error *err)
{
	unsigned code = mysql_errno(handle);
	if (code == 0)
		return error_set(err, ERROR_TRANSIENT, "the server closed the connection");
	return error_set(err, is_transient(code) ? ERROR_TRANSIENT : ERROR_PERMANENT, "%s (error %u)",
	    mysql_error(handle), code);
}

static bool login_report(const struct login *login, struct error *err)
{
	unsigned code = mysql_errno(login->handle);
	const char *text = mysql_error(login->handle);
	if (login->lacks_tls || strcasestr(text, "SSL is required")) {
		error_set(err, ERROR_PERMANENT, "the URL asks for TLS, but the server does not offer it");
		return error_hint(
		    err, "Give the server a certificate (ssl_cert and ssl_key), or use sslMode=DISABLED.");
	}
	mysql_report(login->handle, err);
	/* libmariadb blames the server's certificate for a handshake that was cut, even if it was not to be
	 * checked. */
	bool is_excused = login->tls < TLS_VERIFY_CA &&
	    (strcasestr(text, "signed") || strcasestr(text, "issuer") || login->certificate == NULL);
	if (code == CR_SSL_CONNECTION_ERROR && !is_excused &&
	    (strcasestr(text, "certificate") || strcasestr(text, "key") || strcasestr(text, "verif") ||
	        strcasestr(text, "unknown ca") || strcasestr(text, "hostname") || strcasestr(text, "SSL_CTX"))) {
		err->class = ERROR_PERMANENT;
		error_hint(err,
		    "In the URL, name PEM files: the server's CA as sslCa, and ours as sslCert and sslKey. "
		    "With VERIFY_IDENTITY, the host must be one that the server's certificate names.");
	} else if (code == ER_ACCESS_DENIED_ERROR) {
		error_hint(err, "Check the user name and the password, and whether the account requires TLS.");
	} else if (code == ER_BAD_DB_ERROR) {
		error_hint(err, "Create the database, or correct its name in the URL.");
	}
	return false;
}

static bool login_wait(struct login *login, struct error *err)
{
	int came = task_wait_fd(login->done, EV_READ, login->connect_ms + 1000, err);
	if (came <= 0)
		return came == 0 && error_set(err, ERROR_TRANSIENT, "no answer within %d ms", login->connect_ms);
	return (login->succeeded && !login->lacks_tls) || login_report(login, err);
}

MYSQL *mysql_login(const struct sql_address *address, struct error *err)
{
	struct login *login = NEW(struct login);
	struct arena *arena = &login->arena;
	MYSQL *handle = NULL;
	login->holders = 1;
	login->done = eventfd(0, EFD_CLOEXEC);
	login->address = (struct sql_address){ .host = arena_strdup(arena, address->host),
		.port = address->port,
		.database = arena_strdup(arena, address->database),
		.user = arena_strdup(arena, address->user),
		.password = arena_strdup(arena, address->password ? address->password : ""),
		.parameters = node_copy(arena, address->parameters) };
	if (read_parameters(login, err)) {
		login_start(login);
		if (login_wait(login, err)) {
			handle = login->handle;
			login->handle = NULL;
		} else if (login->socket != NULL) {
			error_prefix(err, "cannot connect to %s", login->socket);
		} else {
			error_prefix(err, "cannot connect to %s:%d", address->host, address->port);
		}
	}
	login_release(login);
	return handle;
}
