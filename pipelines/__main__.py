"""`python -m oddlot.pipelines` is the `oddlot` command."""

from oddlot.pipelines.cli import main

main()
