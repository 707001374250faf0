# Settings of every command that scores variants.
defaults: [model]
genome: ???
annotation: ???
transcripts: canonical
distance: 500
mask: 0
format: splicenet
