dmvx_part(recorder dmvx_recording dmvx_monitor)
