# Your own nn.Module: model=module model.target=my_package.MyNet model.context=200 +model.arguments.depth=4
name: module
kind: module
target: ???
context: ???  # Bases that it reads on each side of a position.
arguments: {}
