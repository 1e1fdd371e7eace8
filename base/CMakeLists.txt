dmvx_part(base)
