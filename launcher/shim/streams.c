#include "shim/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "protocol/dial.h"
#include "util/net.h"
#include "util/pump.h"

/* Like pipe2(). */
static int open_terminal(int ends[2], const struct winsize *window)
{
    AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0)
        return -1;
    ends[1] = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (tcgetattr(ends[1], &modes) < 0)
        return -1;
    modes.c_oflag &= ~(tcflag_t)OPOST; /* or \n would turn into \r\n */
    tcsetattr(ends[1], TCSANOW, &modes);
    ioctl(master, TIOCSWINSZ, window);
    ends[0] = take_fd(&master);
    return 0;
}

static int open_output(int *writer, bool terminal, const struct winsize *window)
{
    int ends[2];
    if ((!terminal || open_terminal(ends, window) < 0) && pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *writer = ends[1];
    return ends[0];
}

int streams_open(int streams[3], struct copies **copies, const struct briefing *briefing, int relay,
                 struct error *error)
{
    struct winsize window = {.ws_row = (unsigned short)briefing->window_rows,
                             .ws_col = (unsigned short)briefing->window_columns};
    bool launcher_gives_terminal = briefing->follows_line && isatty(STDOUT_FILENO);
    bool out_is_terminal = launcher_gives_terminal || briefing->flush_lines ||
                           briefing->terminal[0] || briefing->attach;
    AUTO_CLOSE int out = open_output(&streams[1], out_is_terminal, &window);
    AUTO_CLOSE int err = open_output(&streams[2], briefing->terminal[1], &window);
    if (briefing->attach && out >= 0 && !isatty(out))
        return fail(error, EXIT_INTERNAL,
                    "cannot open a terminal for a rank\n  mount /dev/pts, or leave attach out");
    streams[0] = briefing->launcher_has_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                 : briefing->attach           ? fcntl(streams[1], F_DUPFD_CLOEXEC, 0)
                                              : open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool is_connected = out >= 0 && err >= 0 && net_send_descriptors(relay, (int[]){out, err}) == 0;
    if (is_connected && briefing->launcher_has_output) {
        int readers[] = {take_fd(&out), take_fd(&err)};
        *copies = copies_create(readers);
        out = readers[0];
        err = readers[1];
        is_connected = *copies && net_send_descriptors(relay, readers) == 0;
    }
    if (!is_connected)
        return fail(error, EXIT_INTERNAL, "cannot connect a rank's output: %s", strerror(errno));
    return 0;
}

struct pump *streams_connect_input(int streams[3], const struct briefing *briefing,
                                   struct loop *loop, struct error *error)
{
    AUTO_CLOSE int front_end = dial_front_end(&briefing->front_end, PURPOSE_INPUT, error);
    if (front_end < 0)
        return NULL;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        fail(error, EXIT_INTERNAL, "cannot connect a rank's input: %s", strerror(errno));
        return NULL;
    }
    close(streams[0]);
    streams[0] = ends[0];
    return pump_create(loop, take_fd(&front_end), ends[1]);
}
