/* dlaunch doctor: checks what a job needs, and says how to mend what fails. */
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "environment/variables.h"
#include "run/hosts/checkup.h"
#include "run/observers/observers.h"
#include "run/prepare/job_hosts.h"
#include "run/prepare/job_setup.h"
#include "run/prepare/launcher_choice.h"
#include "run/prepare/masked_job.h"
#include "util/clock.h"
#include "util/hostlist.h"

/* A person is waiting, and a silent host may have to be waited for several times. */
static const double START_TIME_LIMIT = 20;

enum { MATRIX_LIMIT = 64 };

enum grade { GOOD, NOTE, BAD };

/* Prints one finding, with its further lines indented. Returns 1 if it is bad, for counting. */
static PRINTF_LIKE(2) int say(enum grade grade, const char *format, ...)
{
    static const char *const words[] = {"ok  ", "note", "FAIL"};
    static const int colours[] = {32, 33, 31};
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    SCOPED(strlist) lines = strlist_of_pieces(text, "\n");
    AUTO_FREE char *indented = strlist_join(&lines, "\n        ");
    if (colour_wanted(STDOUT_FILENO))
        printf("  \033[%dm%s\033[0m  %s\n", colours[grade], words[grade], indented);
    else
        printf("  %s  %s\n", words[grade], indented);
    return grade == BAD;
}

/* NULL for a program that is no launcher after all. The caller frees the result. */
static char *describe_launcher(const char *path, struct error *error)
{
    /* Asked for its version away from its cluster, a scheduler's launcher searches the network. */
    const struct flavour *namesake = flavour_named(basename(path));
    if (namesake && namesake->scheduler)
        return xstrdup(namesake->title);
    AUTO(launcher) *launcher = launcher_identify(path, error);
    return launcher ? xasprintf("%s %s", launcher->flavour->title, launcher->version) : NULL;
}

static int check_launchers(bool one_is_needed)
{
    puts("Launchers on PATH");
    SCOPED(strlist) paths = {0};
    launcher_list_candidates(&paths);
    SCOPED(strlist) seen = {0};
    for (int i = 0; i < paths.count; i++) {
        struct error error;
        AUTO_FREE char *name = describe_launcher(paths.items[i], &error);
        if (!name) {
            say(NOTE, "%.*s", (int)strcspn(error.text, "\n"), error.text);
        } else if (strlist_find(&seen, name) < 0) {
            say(GOOD, "%-20s %s", name, paths.items[i]);
            strlist_add(&seen, name);
        }
    }
    if (seen.count > 0)
        return 0;
    return say(one_is_needed ? BAD : NOTE,
               "none, so jobs run on this host alone, and without MPI\n"
               "  for more, install Open MPI or MPICH, or load its module");
}

static int check_installation(void)
{
    puts("This installation");
    AUTO_FREE char *shim = path_of_own_shim();
    return shim ? say(GOOD, "dlaunch-shim is at %s", shim)
                : say(BAD, "dlaunch-shim is missing\n  install it in the folder of dlaunch");
}

static int report_host(const struct host_findings *host)
{
    if (host->unreachable)
        return say(BAD,
                   "%s: %s\n"
                   "  `ssh %s true` must work with no prompt\n"
                   "  the launcher and dlaunch-shim must have the same paths there as here",
                   host->name, host->unreachable, host->name);
    int failures = host->problem ? say(BAD, "%s (%s): %s", host->name, host->address, host->problem)
                                 : say(GOOD,
                                       "%s (%s): has dlaunch-shim " PACKAGE_VERSION
                                       ", the working directory and the command",
                                       host->name, host->address);
    if (host->name_is_unusable)
        say(NOTE,
            "%s: its own name resolves to loopback there, or not at all\n"
            "  PyTorch works under dlaunch anyway; for other programs, add %s with the host's name "
            "to its /etc/hosts",
            host->name, host->address);
    return failures;
}

static void print_matrix(const struct host_findings *const *hosts, int count)
{
    int width = 0;
    for (int i = 0; i < count; i++)
        width = (int)strlen(hosts[i]->name) > width ? (int)strlen(hosts[i]->name) : width;
    printf("  %*s", width + 3, "");
    for (int column = 0; column < count; column++)
        printf(" %2d", column);
    for (int row = 0; row < count; row++) {
        printf("\n  %2d %-*s", row, width, hosts[row]->name);
        for (const char *mark = hosts[row]->connections; *mark; mark++)
            printf("  %c", *mark);
    }
    printf("\n  %c connected   %c refused or no route   %c no answer\n", CHECKUP_CONNECTED,
           CHECKUP_REFUSED, CHECKUP_SILENT);
}

static int report_row(const struct host_findings *const *hosts, int count, int row)
{
    SCOPED(strlist) missed = {0};
    for (int column = 0; column < count && hosts[row]->connections[column]; column++)
        if (hosts[row]->connections[column] != CHECKUP_CONNECTED)
            strlist_add(&missed, hosts[column]->name);
    if (missed.count == 0)
        return 0;
    AUTO_FREE char *list = hostlist_compress(&missed);
    return say(BAD,
               "%s cannot connect to %s\n  open a range of ports in the firewall and give it as "
               "network.port_range, or choose another network.interface",
               hosts[row]->name, list);
}

static int report_connections(const struct checkup_results *findings)
{
    AUTO_FREE const struct host_findings **hosts = xcalloc((size_t)findings->count, sizeof(void *));
    int count = 0;
    FOR_EACH (host, findings->hosts, findings->count)
        if (!host->unreachable)
            hosts[count++] = host;
    if (count < 2)
        return 0;
    puts("TCP connections, from each row to each column");
    if (count <= MATRIX_LIMIT)
        print_matrix(hosts, count);
    int failures = 0;
    for (int row = 0; row < count; row++)
        failures += report_row(hosts, count, row);
    if (failures == 0)
        say(GOOD, "each of the %d hosts reaches every other", count);
    if (findings->shared_address)
        say(NOTE, "several hosts have one address in common, as container bridges do\n"
                  "  dlaunch tells MPI not to use that address; to choose the network yourself, "
                  "set network.interface");
    return failures;
}

/* One note for all the hosts that lack the same. */
static void report_stack_tools(const struct checkup_results *findings)
{
    SCOPED(strlist) told = {0};
    for (int i = 0; i < findings->count; i++) {
        const char *obstacles = findings->hosts[i].stack_obstacles;
        if (!obstacles || strlist_find(&told, obstacles) >= 0)
            continue;
        strlist_add(&told, obstacles);
        SCOPED(strlist) hosts = {0};
        FOR_EACH (host, findings->hosts + i, findings->count - i)
            if (host->stack_obstacles && strcmp(host->stack_obstacles, obstacles) == 0)
                strlist_add(&hosts, host->name);
        SCOPED(strlist) lines = strlist_of_pieces(obstacles, "\t");
        AUTO_FREE char *list = hostlist_compress(&hosts);
        AUTO_FREE char *advice = strlist_join(&lines, "\n  ");
        if (*advice)
            say(NOTE,
                "%s: `dlaunch stacks` and the report of a hang may show incomplete stacks\n"
                "  %s",
                list, advice);
        else
            say(GOOD, "%s: dlaunch can read the ranks' stacks", list);
    }
}

/* Returns the number of failures, or -1. */
static int check_job(struct job *job, struct error *error)
{
    puts("The job");
    job->start_timeout = fmin(job->start_timeout, START_TIME_LIMIT);
    job->timeout = NEVER;
    SCOPED(strlist) env = strlist_copy(environ);
    SCOPED(allocation) allocation = {0};
    if (variables_check_job(job, error) < 0 || hosts_resolve(job, &env, &allocation, error) < 0)
        return say(BAD, "%s", error->text);
    AUTO(run_context) *context = run_context_create(job, &allocation, error);
    if (!context)
        return say(BAD, "%s", error->text);
    const struct launcher *launcher = context->launcher;
    say(GOOD, "it starts with %s %s, %s", launcher->flavour->title, launcher->version,
        launcher->path);
    if (context->library.kind)
        say(GOOD, "its command %s %s", context->library.guessed ? "seems to load" : "is linked to",
            context->library.path);

    puts("Hosts");
    fflush(stdout);
    SCOPED(checkup_results) findings = {0};
    struct run_options options = {.began_at = clock_now()};
    struct run *checkup = run_create(context, options, NULL, survey_observers);
    int result = checkup_hosts(checkup, &findings, error);
    run_destroy(checkup);
    if (result < 0)
        return error->exit_code > EXIT_SIGNAL_BASE ? -1 : say(BAD, "%s", error->text);
    int failures = 0;
    for (int i = 0; i < findings.count; i++)
        failures += report_host(&findings.hosts[i]);
    report_stack_tools(&findings);
    return failures + report_connections(&findings);
}

static int run(const struct invocation *invocation, struct error *error)
{
    if (invocation->job && refuse_masked_job(invocation->job, error) < 0)
        return -1;
    if (invocation->job && job_setup_apply_for_report(invocation->job, error) < 0)
        return error->exit_code > EXIT_SIGNAL_BASE ? -1 : say(BAD, "%s", error->text);
    int failures = check_launchers(!invocation->job);
    failures += check_installation();
    int job_failures = invocation->job ? check_job(invocation->job, error) : 0;
    if (job_failures < 0)
        return -1;
    failures += job_failures;
    if (failures > 0)
        printf("%d check%s failed.\n", failures, plural(failures));
    return failures > 0;
}

const struct command doctor_command = {
    .name = "doctor",
    .synopsis = "[JOB.yaml] [FLAGS]",
    .summary = "Check launchers, hosts and the network, and say how to fix them.",
    .details = "Lists the launchers on PATH. Given a job or hosts, it also checks that each host\n"
               "has the working directory and the command, and can connect to every other host.\n"
               "No program of the job runs.\n"
               "\n"
               "The exit code is 0 if every check passes, and 1 if any fails.\n",
    .operands = MAY_TAKE_JOB,
    .command_optional = true,
    .run = run,
};
