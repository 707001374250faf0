# Settings of every command that runs a model. `splicenet COMMAND --help` describes each key.
model: null
condition: null
module: null
device: auto
threads: null
