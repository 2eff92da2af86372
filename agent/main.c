/* The command line. */
#include "agent/commands/command.h"

#include "lib/log.h"

#include <getopt.h>
#include <limits.h>
#include <malloc.h>
#include <openssl/x509.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

static const struct command *const commands[] = { &init_command, &check_command, &run_command, &status_command,
	&offsets_command, &verify_command, &resync_command, &remove_command };

static const struct option options[] = {
	{ "state", required_argument, NULL, 'S' },
	{ "variable", required_argument, NULL, 'i' },
	{ "name", required_argument, NULL, 'n' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	/* SeaTunnel's spelling. */
	{ "config", required_argument, NULL, 'c' },
	{ "master", required_argument, NULL, 'm' },
	{ "deploy-mode", required_argument, NULL, 'm' },
	{ "check", no_argument, NULL, 'C' },
	/* Those that only some commands take. */
	{ "once", no_argument, NULL, 'o' },
	{ "listen", required_argument, NULL, 'l' },
	{ "offline", no_argument, NULL, 'f' },
	{ "json", no_argument, NULL, 'j' },
	{ "set", required_argument, NULL, 's' },
	{ "yes", no_argument, NULL, 'y' },
	{ "repair", no_argument, NULL, 'r' },
	{ "all", no_argument, NULL, 'a' },
	{ 0 },
};

struct command_line {
	struct invocation invocation;
	VEC(const char *) words, variables;
	const char *config;
	bool check, help, version;
	bool given[128]; /* of the options that only some commands take */
	enum exit_status status;
};

static void print_help(void)
{
	puts("usage: st-agent COMMAND [--state URL] [-i NAME=VALUE]... [--verbose]\n");
	for (size_t i = 0; i < COUNT(commands); i++)
		printf("  %s %s\n      %s\n", commands[i]->name, commands[i]->usage, commands[i]->summary);
	puts("\nSeaTunnel's spelling works too: st-agent --config JOB [-m local] [-i NAME=VALUE] [--check]\n"
	     "See st-agent(1) and st-agent.conf(5).");
}

static bool wrong_usage(const struct command_line *line, struct error *err)
{
	const struct command *command = line->invocation.command;
	error_prefix(err, "st-agent");
	if (err->hint[0] != '\0')
		return false;
	if (command != NULL)
		return error_hint(err, "Usage: st-agent %s %s", command->name, command->usage);
	return error_hint(err, "Run \"st-agent --help\".");
}

static bool unknown_option(const char *word, struct error *err)
{
	char name[64];
	snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
	struct nearest nearest = { .word = name + strspn(name, "-") };
	for (const struct option *option = options; option->name != NULL; option++)
		nearest_offer(&nearest, option->name);
	error_set(err, ERROR_JOB, "unknown option \"%s\"", name);
	return nearest.best && error_hint(err, "Did you mean \"--%s\"?", nearest.best);
}

static bool take_option(struct command_line *line, int letter, const char *word, struct error *err)
{
	struct invocation *invocation = &line->invocation;
	switch (letter) {
	case 1: VEC_PUSH(&line->words, optarg); return true;
	case 'S': invocation->state = optarg; return true;
	case 'i': VEC_PUSH(&line->variables, optarg); return true;
	case 'n': invocation->job_arguments.name = optarg; return true;
	case 'v': log_set_level(LEVEL_DEBUG); return true;
	case 'h': line->help = true; return true;
	case 'V': line->version = true; return true;
	case 'c': line->config = optarg; return true;
	case 'C': line->check = true; return true;
	case 'e':
	case 'm': return true;
	case 'o': invocation->once = true; break;
	case 'l': invocation->listen = optarg; break;
	case 'f': invocation->offline = true; break;
	case 'j': invocation->json = true; break;
	case 's': invocation->set = optarg; break;
	case 'y': invocation->yes = true; break;
	case 'r': invocation->repair = true; break;
	case 'a': invocation->all = true; break;
	case ':': return error_set(err, ERROR_JOB, "option \"%s\" needs a value", word);
	default: return unknown_option(optopt && word[1] != '-' ? (char[]){ '-', (char)optopt, 0 } : word, err);
	}
	line->given[letter] = true;
	return true;
}

static bool choose_command(struct command_line *line, struct error *err)
{
	struct invocation *invocation = &line->invocation;
	if (line->config != NULL) {
		invocation->command = line->check ? &check_command : &run_command;
		invocation->offline |= line->check;
		invocation->operands = (struct names){ &line->config, 1 };
		return line->words.count == 0 || error_set(err, ERROR_JOB, "--config takes the place of a command");
	}
	if (line->words.count == 0)
		return error_set(err, ERROR_JOB, "no command given");
	struct nearest nearest = { .word = line->words.items[0] };
	invocation->operands = (struct names){ line->words.items + 1, line->words.count - 1 };
	for (size_t i = 0; i < COUNT(commands); i++) {
		if (strcmp(commands[i]->name, nearest.word) == 0)
			invocation->command = commands[i];
		nearest_offer(&nearest, commands[i]->name);
	}
	if (invocation->command != NULL)
		return true;
	error_set(err, ERROR_JOB, "unknown command \"%s\"", nearest.word);
	return nearest.best && error_hint(err, "Did you mean \"%s\"?", nearest.best);
}

static bool fits_command(const struct command_line *line, struct error *err)
{
	const struct command *command = line->invocation.command;
	size_t operands = line->invocation.operands.count;
	for (const struct option *option = options; option->name != NULL; option++)
		if (line->given[option->val] && strchr(command->flags, option->val) == NULL)
			return error_set(err, ERROR_JOB, "\"%s\" does not take --%s", command->name, option->name);
	if (operands < command->min_operands || operands > command->max_operands)
		return error_set(err, ERROR_JOB, "too %s arguments for \"%s\"",
		    operands < command->min_operands ? "few" : "many", command->name);
	return true;
}

static bool parse(struct command_line *line, int argc, char **argv, struct error *err)
{
	for (int letter; (letter = getopt_long(argc, argv, "-:i:n:c:m:e:vhVy", options, NULL)) != -1;)
		if (!take_option(line, letter, argv[optind - 1], err))
			return false;
	while (optind < argc)
		VEC_PUSH(&line->words, argv[optind++]);
	line->invocation.job_arguments.variables = (struct names){ line->variables.items, line->variables.count };
	line->help |= line->words.count > 0 && strcmp(line->words.items[0], "help") == 0;
	return line->help || line->version || (choose_command(line, err) && fits_command(line, err));
}

static void prepare_openssl(void)
{
	/* A login that was given up cannot be interrupted, and may still be using the library when we exit. */
	OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
	/*
	 * Each TLS connection to MySQL would parse Debian's whole bundle of authorities, and keep it: a megabyte
	 * and tens of milliseconds. Its folder has the same ones, and there OpenSSL reads only those that it needs.
	 */
	const char *named = getenv(X509_get_default_cert_file_env());
	char bundle[PATH_MAX];
	if (realpath(named ? named : X509_get_default_cert_file(), bundle) &&
	    strcmp(bundle, "/etc/ssl/certs/ca-certificates.crt") == 0) {
		setenv(X509_get_default_cert_file_env(), "/dev/null", true);
		setenv(X509_get_default_cert_dir_env(), "/etc/ssl/certs", false);
	}
}

static void prepare_process(void)
{
	struct rlimit files;
	signal(SIGPIPE, SIG_IGN);
	prepare_openssl();
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	/* Batches come and go by the megabyte. Keeping that memory spares a page fault for each page of each. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 4 << 20);
	mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

static void run_invocation(void *arg)
{
	struct command_line *line = arg;
	line->status = line->invocation.command->run(&line->invocation);
}

int main(int argc, char **argv)
{
	struct command_line line = { 0 };
	struct error err;
	if (!parse(&line, argc, argv, &err)) {
		wrong_usage(&line, &err);
		line.status = command_fail(&err);
	} else if (line.help) {
		print_help();
	} else if (line.version) {
		puts(PACKAGE_STRING);
	} else {
		prepare_process();
		task_run_loop(run_invocation, &line);
	}
	VEC_FREE(&line.words);
	VEC_FREE(&line.variables);
	if (fflush(stdout) != 0 && line.status == EXIT_DONE) {
		perror("error: cannot write to standard output");
		return EXIT_FAILED;
	}
	return (int)line.status;
}
