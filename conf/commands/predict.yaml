defaults: [selection]
shard: null
