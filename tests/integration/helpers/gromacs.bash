# For tests of GROMACS. Load it after `helpers`.

# prepare_argon STEPS FILE: writes mdrun's input for two atoms of argon.
prepare_argon() {
  need_command gmx gmx_mpi gmx_mpi_d
  printf '%s\n' argon 2 '    1AR      AR    1   1.000   1.000   1.000' \
    '    2AR      AR    2   3.000   3.000   3.000' '6 6 6' >conf.gro
  printf '%s\n' '[ defaults ]' '1 2' '[ atomtypes ]' 'AR 39.9 0 A 0.34 1' '[ moleculetype ]' 'AR 1' \
    '[ atoms ]' '1 AR 1 AR AR 1' '[ system ]' argon '[ molecules ]' 'AR 2' >topol.top
  echo "nsteps = $1" >grompp.mdp
  on_this_host gmx grompp -o "$2"
  assert_success
  export GMX_MAXBACKUP=-1
}
