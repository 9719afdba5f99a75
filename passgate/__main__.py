from passgate.cli.main import entry

entry()
