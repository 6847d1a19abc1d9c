from treeforge.cli.process import start

start()
