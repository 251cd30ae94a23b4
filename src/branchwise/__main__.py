from branchwise.cli.app import main

main()
