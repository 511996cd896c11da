"""A store: what was measured, kept as Parquet, so that files are read only once.

manifest   lists the files and the imports; replacing it is what changes a store
folder     reads and writes those files, and holds the lock
shards     a few hundred homes' months, as files
importing  reads exports into `staging`, joined to the stored `registers`; `merging` lays them over
           what is there
editing    undoes an import, and erases customers
opening    makes the day table and the summary
"""
