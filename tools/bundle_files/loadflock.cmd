@echo off
rem Double-click to open the workbench. With arguments, it is the loadflock command.
setlocal
if not exist "%~dp0python\python.exe" (
    echo Extract the whole zip file first, then start loadflock.cmd in the extracted folder.
    pause
    exit /b 1
)
set "PATH=%~dp0python\Library\bin;%PATH%"
"%~dp0python\python.exe" -I "%~dp0start.py" %*
set status=%errorlevel%
rem After a double-click the window would close before the message could be read.
if not %status%==0 if "%~1"=="" pause
exit /b %status%
