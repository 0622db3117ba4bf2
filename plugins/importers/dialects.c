/* The launchers whose lines can be imported, and how a line names one. */
#include <string.h>

#include "importers/importer.h"
#include "launchers/launcher.h"
#include "spec/expansion.h"
#include "util/text.h"

extern const struct dialect openmpi5_dialect, openmpi4_dialect, mpich_dialect, intelmpi_dialect,
    srun_dialect, pals_dialect, torchrun_dialect, torch_launch_dialect, deepspeed_dialect,
    horovodrun_dialect, accelerate_dialect;

const struct dialect *const dialects[] = {
    &openmpi5_dialect,  &openmpi4_dialect,   &mpich_dialect,      &intelmpi_dialect,
    &srun_dialect,      &pals_dialect,       &torchrun_dialect,   &torch_launch_dialect,
    &deepspeed_dialect, &horovodrun_dialect, &accelerate_dialect, NULL,
};

/* How many of the words spell the invocation; 0 if they do not. */
static int match_invocation(const char *invocation, char *const *words)
{
    SCOPED(strlist) wanted = strlist_of_pieces(invocation, " ");
    int count = 0;
    if (invocation[0] == '-') {
        if (!text_starts_with(basename(words[count++]), "python"))
            return 0;
        count += words[count] && strcmp(words[count], "-u") == 0;
    }
    for (int i = 0; i < wanted.count; i++, count++)
        if (!words[count] || strcmp(basename(words[count]), wanted.items[i]) != 0)
            return 0;
    return count;
}

const struct dialect *dialect_invoked(char *const *words, int *length)
{
    for (const struct dialect *const *dialect = dialects; *words && *dialect; dialect++)
        for (const char *const *form = (*dialect)->invocations; form && *form; form++)
            if ((*length = match_invocation(*form, words)) > 0)
                return *dialect;
    return NULL;
}

const struct dialect *dialect_of_launcher(const struct launcher *launcher)
{
    for (const struct dialect *const *dialect = dialects; *dialect; dialect++)
        if ((*dialect)->flavour && strcmp(launcher->flavour->name, (*dialect)->flavour) == 0 &&
            launcher->major >= (*dialect)->least_major)
            return *dialect;
    return NULL;
}

bool is_called_mpirun(const char *program)
{
    /* A user's own mpirun_job.sh or mpiexec_test is no launcher. */
    return text_matches_any(basename(program), NAMES("mpirun", "mpiexec", "mpirun[.-]*",
                                                     "mpiexec[.-]*", "orterun", "prterun")) &&
           !text_matches_any(
               program, NAMES("*sh", "*.sbatch", "*.slurm", "*.pbs", "*.job", "*.sub", "*.py"));
}

bool words_name_launcher(char *const *words)
{
    const char *name = basename(words[0]);
    if (strcmp(name, "flux") == 0)
        return words[1] && strcmp(words[1], "run") == 0;
    return is_called_mpirun(name) || strcmp(name, "srun") == 0;
}

char *const *import_skip_prefix(char *const *words, struct strlist *assignments)
{
    for (; words && *words; words++) {
        size_t length = variable_name_length(*words);
        if (length > 0 && (*words)[length] == '=')
            strlist_add(assignments, *words);
        else if (!text_is_one_of(basename(*words), NAMES("env", "time", "exec", "nohup")))
            break;
    }
    return words;
}
