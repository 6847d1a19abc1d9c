from treeforge.cli import main

main()
