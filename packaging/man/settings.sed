# Turns the output of "dmvx policy settings" into scdoc.
s/[\\*_]/\\&/g
s/^\([a-z][^ ]*\) =/*\1* =/
s/^  /\t/
