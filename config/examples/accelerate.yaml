# Accelerate. To train on the CPUs of a host that has a GPU, add `frameworks: [accelerate-cpu]`.
command: python train_accelerate.py
workdir: .
ranks: 2
