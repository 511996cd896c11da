"""The workbench: the commands, their reports and their lists, in a browser.

server     listens, behind `guards`; `site` holds the `pages`
workbench  a store, with the `uploads` and `runs` that are kept inside it
forms      a command's options as fields; `offers` fills their lists and first values
queue      gives each run in turn to a `worker`, a process that runs the command itself
lists      searches, filters and sorts any table, in the words of `columns`
rows       shows a file as it is written
"""
