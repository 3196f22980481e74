from convexsym.cli import main

main()
