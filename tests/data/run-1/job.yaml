name: sample
command: echo $API_KEY $HF_TOKEN --token REDACTED_BY_DLAUNCH
workdir: /tmp
ranks: 1
env:
  API_KEY: ${API_KEY}
forward_env: ['*', HF_TOKEN]
setup: [export HF_TOKEN=REDACTED_BY_DLAUNCH]
defaults: false
launcher:
  path: mpiexec.hydra
output:
  dir: /tmp/sfrun/logs
