# Defaults for every dlaunch job. Any key of a job file may be set here: see dlaunch-job(5).
#
# The site's file is etc/dlaunch/defaults.yaml in the installation. Your own file is
# ~/.config/dlaunch/defaults.yaml. Your file wins over the site's, and a job file wins over both.
# Remove the # from the lines that you need.

## The launcher, if dlaunch does not pick the right one.
#launcher:
#  path: openmpi

## The network between the hosts, and the ports that the firewall leaves open.
#network:
#  interface: ib0
#  port_range: 20000-20999

## Variables that every rank here needs.
#env:
#  NCCL_IB_HCA: mlx5

## More time to start on a slow file system, and to save a large checkpoint.
#start_timeout: 15m
#grace: 60s

## What dlaunch submit asks for, unless a job says otherwise.
#batch:
#  system: slurm
#  queue: compute
#  time: 1h
#  setup:
#    - module load openmpi
