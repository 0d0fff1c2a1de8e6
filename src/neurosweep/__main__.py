from neurosweep.cli.app import main

main()
