# Settings of the commands that read alignments.
genome: null
strand: auto
fragment_length: 200
threads: null
