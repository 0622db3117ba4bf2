/* What dlaunch makes of a command in shell syntax. */
#include "environment/overwrite.h"
#include "environment/shell_syntax.h"
#include "util/program.h"

#include "text_asserts.h"

static void tells_simple_commands_and_their_programs(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"python train.py --lr=$LR 'a;b' *.txt\n", "simple python open"},
        {"\"my prog\" \\\n  -v", "simple my prog open"},
        {"$HOME/run", "simple - open"},
        {"A=1 ./run", "compound - open"},
        {"cd x && ./run", "compound - open"},
        {"./run > log 2>&1", "compound ./run open"},
        {"./run $(date; id)", "simple ./run open"},
        {"./first || ./second", "compound - open"},
        {"f() { :; }; f", "compound - open"},
        {"./run a#b", "simple ./run open"},
        {"./run # note", "compound ./run closed"},
        {"./run;", "compound ./run closed"},
    };
    EACH_EXAMPLE(example, examples)
    {
        SCOPED(script) script = script_read(example->input);
        AUTO_FREE char *found = xasprintf("%s %s %s", script.simple ? "simple" : "compound",
                                          script.program ? script.program : "-",
                                          script.takes_arguments ? "open" : "closed");
        assert_string_equal(found, example->expected);
    }
}

/* A ! marks a certain case, and a ? a likely one. */
static void finds_a_file_that_every_rank_would_overwrite(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"pw.x < in > out", "out!"},
        {"./run >'my out' 2>&1", "my out!"},
        {"./run 2>err >out", "out!"},
        {"./run &>both", "both!"},
        {"./run >| out", "out!"},
        {"cd case && ./run | sort >out", "case/out!"},
        {"./run 2>&1 | tee out", "out!"},
        {"cd $PWD && ./run > out", "$PWD/out!"},
        {"./run > ${PWD}/out", "${PWD}/out!"},
        {"module load x; A=$RANK exec ./run $RANK >out; echo done", "out!"},
        {"exec >out; ./run", "out!"},
        {"(./run) >out", "out!"},
        {"bash -lc './run >out'", "out!"},
        {"env A=1 sh -c './run >out'", "out?"},
        {"cd case && sh -c './run >out'", "case/out?"},
        {"cd $RANK && sh -c './run >out'", "-"},
        {"./run 2>err", "err?"},
        {"nproc > cpus.txt; ./run", "cpus.txt?"},
        {"./run; date >ended", "ended?"},
        {"nproc >cpus; ./run >out", "out?"},
        {"source e.sh; ./run > out", "out?"},
        {". ./e.sh && ./run > out", "out?"},
        {"true || exit 1; ./run >out", "out?"},
        {"./run >$OUT", "$OUT?"},
        {"cat <<END >in\n./run >text\nEND\n./run", "in?"},
        {"(flock 9; ./run) 9>lock", "-"},
        {"./run >>out", "-"},
        {"./run | tee -a out", "-"},
        {"./run | tee out.$RANK", "-"},
        {"./run >out.$RANK", "-"},
        {"source e.sh; ./run >$PWD/out.$SLURM_PROCID", "-"},
        {"./run >out.$(hostname).$$", "-"},
        {"o=out.$RANK; ./run >$o", "-"},
        {"./run >/dev/null 2>&1", "-"},
        {"./run '>' out", "-"},
        {"./run # >out", "-"},
        {"./run <>both", "-"},
        {"cd $RANK && ./run >out", "-"},
        {"[ $RANK = 0 ] && ./run >out", "-"},
        {"if [ $RANK = 0 ]; then ./run >out; fi", "-"},
        {"[[ a > b ]] && ((2 > 1)) && ./run", "-"},
        {"./run; echo done >flag", "-"},
        {"./run; echo done | tee flag; >flag", "-"},
    };
    EACH_EXAMPLE(example, examples)
    {
        SCOPED(overwrite) file = overwrite_find(&(struct role){.script = (char *)example->input});
        AUTO_FREE char *found =
            file.word ? xasprintf("%s%c", file.path, file.certain ? '!' : '?') : xstrdup("-");
        assert_string_equal(found, example->expected);
    }
}

static void arguments_stay_text(void **state)
{
    (void)state;
    SCOPED(strlist) arguments = {0};
    STRLIST_ADD(&arguments, "a b", "$(id);", "", "'*");
    SCOPED(strlist) argv = {0};
    script_command_line("printf '<%s>' $((1 + 1))x\n", &arguments, &argv);
    SCOPED(buffer) out = {0};
    struct error error;
    struct program_call call = {.argv = argv.items, .time_limit = 60, .out = &out, .err = &out};
    assert_int_equal(program_run(&call, &error), 0);
    assert_string_equal(buffer_text(&out), "<2x><a b><$(id);><><'*>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tells_simple_commands_and_their_programs),
        cmocka_unit_test(finds_a_file_that_every_rank_would_overwrite),
        cmocka_unit_test(arguments_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
